"""Holding a code block to the sources: the flags and names that it takes from outside must be in them."""

import ast
import builtins
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress

from pygments.lexers import find_lexer_class_by_name
from pygments.token import Comment, Name, String, _TokenType, is_token_subtype
from pygments.util import ClassNotFound

_FLAG = re.compile(r"(?<![\w-])--[A-Za-z][\w-]*")
_PYTHON = {"", "py", "python", "python3"}
_SHELLS = {"bash", "console", "shell", "sh", "zsh", "fish", "powershell", "ps1", "bat", "dockerfile", "docker"}
_PYTHON_TYPES = (str, bytes, list, dict, set, int, float, type(sys.__stdout__))
_PYTHON_METHODS = frozenset(name for kind in _PYTHON_TYPES for name in dir(kind))


def unknown_names(code: str, language: str, known: str) -> list[str]:
    """The flags, names and keyword arguments of the code that the `known` text does not have."""
    needed = dict.fromkeys([*_flags(code, language), *_names(code, language)])
    return [name for name in needed if not _holds(known, name)]


def is_copied(code: str, text: str) -> bool:
    """Whether the text has each line of the code, apart from white space and a shell's prompt."""
    lines = {_bare(line) for line in text.splitlines()}
    return all(_bare(line) in lines or f"`{_bare(line)}`" in text for line in code.splitlines() if line.strip())


def _bare(line: str) -> str:
    return " ".join(line.split()).removeprefix("$ ")


def _holds(text: str, name: str) -> bool:
    outside = r"[\w-]" if name.startswith("-") else r"\w"
    return re.search(rf"(?<!{outside}){re.escape(name)}(?!{outside})", text) is not None


def _tokens(code: str, language: str) -> list[tuple[_TokenType, str]]:
    try:
        return list(find_lexer_class_by_name(language)().get_tokens(code))
    except ClassNotFound:
        return []


def _flags(code: str, language: str) -> list[str]:
    """A program's own `add_argument("--name")` defines a flag, and a comment uses none."""
    tokens = _tokens(code, "bash" if language in _SHELLS else language or "bash")
    if not tokens:
        return _FLAG.findall(code)
    is_text = (is_token_subtype(kind, Comment) or is_token_subtype(kind, String) for kind, _ in tokens)
    return _FLAG.findall("".join(" " if skip else text for skip, (_, text) in zip(is_text, tokens, strict=True)))


def _names(code: str, language: str) -> list[str]:
    if language in _PYTHON:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return list(_python_names(ast.parse(textwrap.dedent(code))))
    if not language or language in _SHELLS:
        return []
    return _members(_tokens(code, language))


def _members(tokens: list[tuple[_TokenType, str]]) -> list[str]:
    """In a language that we do not parse: the names that are called on something, unless the lexer knows that thing."""
    marks = [(kind, text.strip()) for kind, text in tokens if text.strip()]
    runs = zip(marks, marks[1:], marks[2:], marks[3:], strict=False)
    return [
        name
        for (owner_kind, owner), (_, dot), (kind, name), (_, bracket) in runs
        if dot == "." and bracket.startswith("(") and is_token_subtype(kind, Name)
        if not is_token_subtype(owner_kind, Name.Builtin) and owner != "console"
    ]


def _python_names(tree: ast.Module) -> Iterator[str]:
    nodes = list(ast.walk(tree))
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)}
    variables = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    variables |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    imports = list(_imports(nodes))
    standard = {alias for module, _, alias in imports if module.partition(".")[0] in sys.stdlib_module_names}
    aliases = {alias for _, _, alias in imports}
    own = defined | standard | {"self", "cls"} | (set(dir(builtins)) - variables - aliases)
    own |= sys.stdlib_module_names - variables - aliases
    own |= set(_made_by(own, nodes))

    for module, name, alias in imports:
        if alias not in standard:
            yield from filter(None, [*module.split("."), name])
    for node in nodes:
        if isinstance(node, ast.Attribute) and _root(node) not in own and node.attr not in _PYTHON_METHODS | defined:
            yield node.attr
        if isinstance(node, ast.Call) and _root(node) not in own:
            if isinstance(node.func, ast.Name) and node.func.id not in variables | aliases:
                yield node.func.id
            yield from (keyword.arg for keyword in node.keywords if keyword.arg)


def _imports(nodes: list[ast.AST]) -> Iterator[tuple[str, str, str]]:
    """Each import's module, the name that it takes from it if any, and what the code calls it."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((item.name, "", item.asname or item.name.partition(".")[0]) for item in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module or "", item.name.strip("*"), item.asname or item.name) for item in node.names)


def _made_by(own: set[str], nodes: list[ast.AST]) -> Iterator[str]:
    """The variables that hold a literal, or what the language or the code itself made."""
    for node in nodes:
        target: ast.expr | None = None
        if isinstance(node, ast.Assign):
            target, value = node.targets[0], node.value
        elif isinstance(node, ast.withitem):
            target, value = node.optional_vars, node.context_expr
        if isinstance(target, ast.Name) and _root(value) in own:
            yield target.id


def _root(node: ast.expr) -> str:
    """The name that a chain such as `a.b[0].c()` starts from. A literal counts as the language's own."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Await):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else "object"

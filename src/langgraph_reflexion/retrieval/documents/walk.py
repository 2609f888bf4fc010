"""Which files under some paths are to be indexed."""

import mimetypes
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from ...core.errors import ConfigError
from .formats import is_readable

_TOOL_FOLDERS = {"node_modules", "__pycache__"}
_Rules = list[tuple[str, GitIgnoreSpec]]
"""Each `.gitignore` above a folder, outermost first, with the way from it down to that folder."""


def files_under(roots: Iterable[Path], include: Sequence[str], own: Path | None) -> list[Path]:
    """A file that is named is always taken. `own` is the index, which is no document."""
    try:
        wanted = GitIgnoreSpec.from_lines(include) if include else None
    except ValueError as error:
        raise ConfigError(f"include takes globs such as '*.pdf' or 'docs/**': {error}") from error
    hidden = GitIgnoreSpec.from_lines(glob for glob in include if "/." in f"/{glob}")
    found: dict[str, Path] = {}
    other: list[str] = []
    for root in roots:
        if not root.exists():
            raise ConfigError(f"There is no file or folder at {root}.")
        real = root.resolve()
        if not root.is_dir():
            found.setdefault(str(real), root)
            continue
        for name, is_link in _walk(root, "", _rules_above(real), len(hidden) > 0):
            is_asked = hidden.match_file(name) if "/." in f"/{name}" else wanted is None or wanted.match_file(name)
            path, place = root / name, os.path.realpath(real / name) if is_link else f"{real}{os.sep}{name}"
            if not is_asked or (own and place in {str(own), f"{own}-journal", f"{own}.damaged"}):
                continue
            if wanted is not None or is_readable(path):
                found.setdefault(place, path)
            elif not _is_media(path):
                other.append(str(path))
    if other:
        names = ", ".join(other[:5]) + (", ..." if len(other) > 5 else "")
        warnings.warn(f"Skipped {len(other)} file(s) of a type that is not indexed: {names}", stacklevel=4)
    return list(found.values())


def _rules_of(folder: Path, way: str) -> _Rules:
    if not (file := folder / ".gitignore").is_file():
        return []
    try:
        return [(way, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines()))]
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot follow {file}: {error}") from error


def _rules_above(root: Path) -> _Rules:
    """Those of the repository that holds `root`, unless they ignore the very folder that was asked for."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    above = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
    rules = [rule for folder in above for rule in _rules_of(folder, f"{root.relative_to(folder).as_posix()}/")]
    return [(way, spec) for way, spec in rules if not spec.match_file(way)]


def _is_media(path: Path) -> bool:
    """Most manuals have pictures and fonts beside their pages, and nobody expects those to be read."""
    return (mimetypes.guess_type(path.name)[0] or "").partition("/")[0] in {"image", "audio", "video", "font"}


def _walk(folder: Path, way: str, rules: _Rules, with_hidden: bool) -> Iterator[tuple[str, bool]]:
    try:
        entries, rules = sorted(os.scandir(folder), key=lambda entry: entry.name), [*rules, *_rules_of(folder, "")]
    except OSError as error:
        warnings.warn(f"Skipped {folder}: {error.strerror}.", stacklevel=1)
        return
    for entry in entries:
        if entry.name in {*_TOOL_FOLDERS, ".git"} or (entry.name.startswith(".") and not with_hidden):
            continue
        name = entry.name + "/" * entry.is_dir(follow_symlinks=False)
        verdicts = (spec.check_file(down + name).include for down, spec in reversed(rules))
        if next((ignored for ignored in verdicts if ignored is not None), False):
            continue
        if name.endswith("/"):
            yield from _walk(folder / name, way + name, [(down + name, spec) for down, spec in rules], with_hidden)
        elif entry.is_file():
            yield way + name, entry.is_symlink()
        else:
            warnings.warn(f"Skipped {entry.path}: it is a link to a folder, or not a regular file.", stacklevel=1)

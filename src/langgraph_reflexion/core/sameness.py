"""When two tasks, or two answers, are the same."""


def without_spacing(text: str) -> str:
    return " ".join(text.split())


def same_text(first: str, second: str) -> bool:
    """Equal apart from white space: `5` and `-5`, `C#` and `C++`, `MB` and `Mb` all differ."""
    return first.split() == second.split()

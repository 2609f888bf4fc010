"""Raised and lowered text, kept apart from its neighbours: 10⁹ must not become 109.

A reader marks such runs as it meets them, and spells the marks out once the whole line is there.
"""

import re

RAISED, LOWERED, LEVEL = "\ufdd0", "\ufdd1", "\ufdd2"  # Unicode keeps these for a program's own use.
_RUN = re.compile(f"([{RAISED}{LOWERED}])((?:[^{RAISED}{LOWERED}{LEVEL}]|{LEVEL}\\1)*){LEVEL}")
_MARK = re.compile(f"[{RAISED}{LOWERED}{LEVEL}]")
_NEEDS_NO_BRACKETS = re.compile(r"[-+−]?\w+(?:[.,]\w+)*[-+−]?|\[.*\]|\(.*\)")
_ORDINALS = {"st", "nd", "rd", "th"}


def raised(text: str) -> str:
    return f"{RAISED}{text}{LEVEL}"


def lowered(text: str) -> str:
    return f"{LOWERED}{text}{LEVEL}"


def spelled_out(text: str) -> str:
    """As people type them: `10^9`, `x^(n+1)`, `H2O` and `101_2`."""
    return _MARK.sub("", _RUN.sub(_spelled, text))


def _spelled(run: re.Match[str]) -> str:
    text = _MARK.sub("", run[2])
    core = text.strip()
    before = run.string[run.start() - 1 : run.start()]
    after = run.string[run.end() : run.end() + 1]
    if not any(char.isalnum() for char in core) or core in _ORDINALS:
        return text
    if run[1] == LOWERED and not before.isdigit():
        return text
    sign = "^" if run[1] == RAISED else "_"
    is_clear = _NEEDS_NO_BRACKETS.fullmatch(core) and not (after.isalnum() and text.endswith(core))
    return text.replace(core, f"{sign}{core}" if is_clear else f"{sign}({core})")

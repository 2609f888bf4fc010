"""Which files under some paths are to be indexed, and what state each is in."""

import mimetypes
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from ...core.errors import ConfigError
from ...core.text import storable
from .formats import is_readable

OTHER_TYPE = "is of a type that is not indexed."
MEDIA = "is a picture, a recording or a font."
_TOOL_FOLDERS = {"node_modules", "__pycache__", ".git"}
_HIDDEN = (".", "~$")  # Office keeps one of the second kind beside each file that it has open.
_INDEX_SUFFIXES = ("", "-journal", "-wal", "-shm", ".lock", ".damaged")
_Rules = list[tuple[str, GitIgnoreSpec]]
"""Each `.gitignore` above a folder, outermost first, with the way from it down to that folder."""


class Found(NamedTuple):
    name: str
    """Its path as the user typed it, which is its passages' `url`."""
    path: str
    relative: str
    """Its path from the folder that was given."""
    label: str
    """The names of it and its folders that are searched."""
    state: str
    """It changes whenever the file does."""
    fault: str = ""
    """Why it is not to be read, as the end of a sentence."""

    @property
    def stamp(self) -> str:
        return storable(f"{self.state} {self.relative} {self.label} {self.fault}")


@dataclass(frozen=True)
class Folders:
    """Files and folders as they were given. They stay the same ones if the process changes its directory."""

    roots: Sequence[Path]
    include: Sequence[str]
    index: Path | None
    """It is no document, though it may lie among them."""
    directory: Path

    def __str__(self) -> str:
        return ", ".join([*(str((self.directory / root).resolve()) for root in self.roots), *self.include])

    def files(self) -> list[Found]:
        """A file that is named is always taken. One that several paths lead to is taken once."""
        found: dict[str, Found] = {}
        for root in self.roots:
            for real_path, file in self._under(root):
                if real_path not in found or found[real_path].fault:
                    found[real_path] = file
        for suffix in _INDEX_SUFFIXES if self.index else ():
            found.pop(f"{self.index}{suffix}", None)
        return list(found.values())

    def _under(self, root: Path) -> Iterator[tuple[str, Found]]:
        real = (self.directory / root).resolve()
        has_siblings = len(self.roots) > 1
        if not real.is_dir():
            label = f"{root.parent.name}/{root.stem}" if has_siblings else root.stem
            yield str(real), _found(str(root), str(real), root.name, label, "")
            return
        wanted = globs(self.include, "include") if self.include else None
        hidden = globs([glob for glob in self.include if "/." in f"/{glob}"], "include")
        typed = "" if root == Path() else f"{root}{os.sep}".replace(os.sep * 2, os.sep)
        try:
            entries = list(_walk(real, "", _rules_above(real), with_hidden=len(hidden) > 0))
        except OSError as error:
            yield str(real), _found(str(root), str(real), "", "", f"cannot be read: {error.strerror}.")
            return
        for relative, entry, fault in entries:
            is_asked = (
                hidden.match_file(relative) if "/." in f"/{relative}" else not wanted or wanted.match_file(relative)
            )
            if not is_asked and not (fault and entry.is_dir()):
                continue
            if not (fault or wanted or is_readable(relative)):
                fault = MEDIA if _is_media(relative) else OTHER_TYPE
            label = f"{real.name}/" * has_siblings + relative.removesuffix(_suffix(entry.name))
            real_path = os.path.realpath(entry) if entry.is_symlink() and entry.is_file() else entry.path
            yield real_path, _found(typed + relative.replace("/", os.sep), entry.path, relative, label, fault)


def globs(lines: Sequence[str], argument: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise ConfigError(f"{argument} takes globs such as '*.pdf' or 'docs/**': {error}") from error


def _found(name: str, path: str, relative: str, label: str, fault: str) -> Found:
    state = ""
    if not fault:
        try:
            status = os.stat(path)  # noqa: PTH116 - A path object costs more than the call.
            state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        except OSError as error:
            fault = f"cannot be read: {error.strerror}."
    return Found(storable(name), path, storable(relative), storable(label), state, fault)


def _suffix(name: str) -> str:
    return name[name.rfind(".") :] if "." in name else ""


def _rules_of(folder: Path, way: str) -> _Rules:
    file = folder / ".gitignore"
    if not file.is_file():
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


def _is_media(name: str) -> bool:
    """Most manuals have pictures and fonts beside their pages, and nobody expects those to be read."""
    return (mimetypes.guess_type(f"file{_suffix(name)}")[0] or "").partition("/")[0] in {
        "image",
        "audio",
        "video",
        "font",
    }


def _walk(folder: Path, way: str, rules: _Rules, with_hidden: bool) -> Iterator[tuple[str, os.DirEntry[str], str]]:
    """Each file with the way to it, and whatever else stands there with why it is left out."""
    rules = [*rules, *_rules_of(folder, "")]
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name in _TOOL_FOLDERS or (entry.name.startswith(_HIDDEN) and not with_hidden):
            continue
        is_folder = entry.is_dir(follow_symlinks=False)
        name = f"{entry.name}/" if is_folder else entry.name
        if rules and _is_ignored(name, rules):
            continue
        if not is_folder:
            yield way + name, entry, "" if entry.is_file() else "is a link to a folder, or not a regular file."
            continue
        try:
            yield from _walk(folder / name, way + name, [(down + name, spec) for down, spec in rules], with_hidden)
        except OSError as error:
            yield way + entry.name, entry, f"cannot be read: {error.strerror}."


def _is_ignored(name: str, rules: _Rules) -> bool:
    verdicts = (spec.check_file(down + name).include for down, spec in reversed(rules))
    return next((ignored for ignored in verdicts if ignored is not None), False)

"""From anydoc's blocks to a document's."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

from ....core.errors import ConfigError, require
from ..archives import not_readable
from ..document import Document, File
from ..numbering import list_marker
from ..scripts import spelled_out
from ..tables import add_grid

if TYPE_CHECKING:
    import anydoc

_OLD_BINARY = b"\xd0\xcf\x11\xe0"


def parse(file: File, data: bytes) -> "anydoc.Document":
    """`data` is the file as it was rewritten. Its content says what it is: many a .doc is RTF."""
    library = require("anydoc", "documents")
    try:
        kind = library.format_from_bytes(data) or library.format_from_extension(file.suffix)
        parsed = cast("anydoc.Document", library.to_document(data, kind))
    except library.ResourceLimitError as error:
        raise ConfigError(f"{file.name} is too large to read ({error}). Split it.") from error
    except library.ConvertError as error:
        raise not_readable(file) from error
    if data.startswith(_OLD_BINARY):
        file.faults.append(
            f"{file.name} is in an old format, in which exponents and hidden parts may be misread. "
            f"Save it as {file.suffix}x."
        )
    return parsed


class Writer:
    """Adds blocks to a document as plain text. A footnote follows the block that refers to it."""

    def __init__(self, document: Document, notes: Iterable["anydoc.Note"] = ()) -> None:
        self.document = document
        self._notes = {note.id: (number, note) for number, note in enumerate(notes, 1)}
        self._written_notes: set[str] = set()
        self._due_notes: list[str] = []

    def add(self, block: "anydoc.Block") -> None:
        table = block.table
        if block.kind == "heading":
            self.document.add_heading(self.text(block), block.level or 1)
        elif table is not None and table.kind == "data":
            add_grid(self.document, self.grid(table), table.header_rows)
        elif table is not None:
            for inner in (inner for row in table.grid for slot in row if slot.cell for inner in slot.cell.blocks):
                self.add(inner)
        else:
            self.document.add(self.text(block), is_code=block.kind == "code_block", is_list=block.kind == "list")
        while self._due_notes:
            number, note = self._notes[self._due_notes.pop(0)]
            self.document.add(f"[^{number}]: {self._texts(note.blocks).strip()}")

    def grid(self, table: "anydoc.Table") -> list[list[str]]:
        """A merged cell's text stands in every place that it covers."""
        rows: list[list[str]] = []
        for slots in table.grid:
            rows.append([])
            for slot in slots:
                cell = slot.cell
                rows[-1].append(self._texts(cell.blocks) if cell else rows[slot.origin_row or 0][slot.origin_col or 0])
        return rows

    def text(self, block: "anydoc.Block") -> str:
        if block.kind == "code_block":
            return f"```\n{block.text}\n```"
        if block.kind == "math":
            return f"$${block.text}$$"
        if block.kind == "list" and block.list:
            return self._list(block.list)
        if block.kind == "table" and block.table:
            return "; ".join(", ".join(row) for row in self.grid(block.table))
        if block.kind == "block_quote":
            return self._texts(block.blocks or [])
        return spelled_out(self._inlines(block.content or [])).strip()

    def styled(self, text: str, style: "anydoc.Style") -> str:
        """Of all styles, only striking out changes what a text says."""
        return text.replace(text.strip(), f"~~{text.strip()}~~") if style.strike and text.strip() else text

    def _texts(self, blocks: Iterable["anydoc.Block"]) -> str:
        return "\n".join(filter(None, map(self.text, blocks)))

    def _list(self, listing: "anydoc.List") -> str:
        items = []
        for number, item in enumerate(listing.items, listing.start):
            text = self._texts(item.blocks).replace("\n", "\n  ")
            if text:
                items.append(f"{item.marker_label or list_marker(listing.marker, number)} {text}")
        return "\n".join(items)

    def _inlines(self, inlines: Iterable["anydoc.Inline"]) -> str:
        return "".join(map(self._inline, inlines))

    def _inline(self, inline: "anydoc.Inline") -> str:
        match inline.kind:
            case "text" if inline.style:
                return self.styled(inline.text or "", inline.style)
            case "link":
                return self._inlines(inline.content or [])
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "☒ " if inline.checked else "☐ "
            case "note_ref" if inline.note_id in self._notes:
                return self._refer_to(inline.note_id)
            case _:
                return inline.text or ""

    def _refer_to(self, note_id: str) -> str:
        if note_id not in self._written_notes:
            self._written_notes.add(note_id)
            self._due_notes.append(note_id)
        return f"[^{self._notes[note_id][0]}]"

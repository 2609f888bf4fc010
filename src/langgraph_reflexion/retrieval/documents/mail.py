"""A mail: who wrote to whom and when, its body under its subject, and what is attached."""

import email
import email.policy
from collections.abc import Iterator
from dataclasses import replace
from email.message import MIMEPart

from ...core.errors import ConfigError
from .document import Block, Document, File, Place, Reader
from .pages import from_html
from .structure import of_markdown

_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def read_mail(file: File, read_attachment: Reader) -> Iterator[Document]:
    message = email.message_from_bytes(file.data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
    headers = [f"{name}: {message[name]}" for name in _HEADERS if message[name]]
    if not headers:
        raise ConfigError(f"{file.name} is not a mail: it has no sender, recipient or subject.")
    subject = str(message["Subject"] or file.stem)
    lines = [*headers, "", *_body(message, file)]
    yield Document(subject, lines, [Block(0, 0, subject), *of_markdown(lines)])
    for part in message.iter_attachments():
        is_mail = part.get_content_type() == "message/rfc822"
        name = "forwarded.eml" if is_mail else part.get_filename()
        if not name or (part.get_content_maintype() == "image" and not part.is_attachment()):
            continue
        data = part.get_content().as_bytes() if is_mail else _bytes_of(part)
        for document in read_attachment(replace(file, name=f"{file.name}/{name}", data=data)):
            yield _as_attachment(document, name)


def _body(message: MIMEPart, file: File) -> list[str]:
    """Where there are both, the HTML keeps the tables that the plain text loses."""
    part = message.get_body(("html", "plain"))
    if part is None:
        return []
    try:
        text = _bytes_of(part).decode(part.get_content_charset("ascii"))
    except (LookupError, UnicodeError):  # Mailers name charsets that do not exist, and ones that they did not use.
        text = replace(file, data=_bytes_of(part)).text()
    return from_html(text, "").lines if part.get_content_subtype() == "html" else text.splitlines()


def _bytes_of(part: MIMEPart) -> bytes:
    if "Content-Transfer-Encoding" in part:  # With a space after it, the parser would not know it.
        part.replace_header("Content-Transfer-Encoding", part["Content-Transfer-Encoding"].strip())
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""


def _as_attachment(document: Document, name: str) -> Document:
    """Its pages and lines are not those of the mail's file, so they go beside its name."""

    def locate(start: int, end: int) -> Place:
        place = document.place_of(start, end)
        within = {f"attachment_{key}": value for key, value in place.items() if key in {"page", "lines"}}
        return {"metadata": {**place.get("metadata", {}), "attachment": name, **within}}

    return replace(document, locate=locate)

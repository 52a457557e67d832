"""EML: the headers that people read, the body, and the attachments."""

import email
import email.policy
from collections.abc import Callable, Iterator
from email.message import Message

from blastwall.documents.files import limits
from blastwall.documents.files.decoding import Decoder
from blastwall.documents.files.draft import Draft
from blastwall.documents.files.html import add_markup
from blastwall.documents.files.packing import parsing
from blastwall.documents.files.reading import Unreadable
from blastwall.documents.files.text import one_line

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_HEADER_CHARS = 10_000  # The parser of addresses takes quadratic time.
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")

# Mail programs put these labels on text in a wider encoding, or in any.
_MEANT = {
    "iso-8859-1": "cp1252",
    "gb2312": "gb18030",
    "ks_c_5601-1987": "cp949",
    "shift_jis": "cp932",
    "windows-874": "cp874",
    "us-ascii": "",
    "unknown-8bit": "",
}

ReadAttachment = Callable[[Decoder, str, bytes], Draft]
"""From a file's name and content to its text."""


def add_mail(draft: Draft, data: bytes, read_attachment: ReadAttachment) -> None:
    with parsing("EML"):
        message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip())
        if not any(name in message for name in (*_HEADERS, "Content-Type")):
            raise ValueError("it has no mail headers")
        if message.get_content_type() in _ENCRYPTED:
            raise Unreadable("it is encrypted; save a decrypted copy", code="locked")
        draft.title = _header(message, "Subject")
        attachments = list(_add_part(draft, message))
        limits.check(len(attachments), limits.ATTACHMENTS, "attachments")
    for name, content, charset in attachments:
        try:
            attached = read_attachment(draft.decoder.of_part(charset), name, content)
        except Unreadable as error:
            if error.code == "too_large":  # Or a hundred of them would each be unpacked up to the limit.
                raise Unreadable(f"its attachment {name}: {error.message}", code="too_large") from None
            draft.notes.append(f"the attachment {name} was left out: {error.message}")
        else:
            draft.attach(name, attached)


def _add_part(draft: Draft, part: Message) -> Iterator[tuple[str, bytes, str | None]]:
    """Adds what a mail program shows, forwarded mails included, and yields the attachments."""
    draft.add("\n".join(f"{name}: {value}" for name in _HEADERS if (value := _header(part, name))))
    kind, content = part.get_content_type(), part.get_payload(decode=True)
    if not isinstance(content, bytes):
        children = [child for child in part.get_payload() or () if isinstance(child, Message)]
        if kind == "multipart/alternative":
            draft.left_out["calendar invitation"] += sum(map(_is_calendar, children))
            children = _one_version(children)
        for child in children:
            yield from _add_part(draft, child)
    elif kind.startswith("image/") and "Content-ID" in part:
        draft.left_out["embedded image"] += 1
    elif name := part.get_filename():
        yield _unfolded(name), content, _charset(part)
    elif kind == "text/html":
        add_markup(draft, draft.decoder.of_part(_charset(part)).decode(content))
    elif kind.startswith("text/"):
        draft.add(draft.decoder.of_part(_charset(part)).decode(content))
    elif content:
        draft.left_out["unnamed attachment"] += 1


def _is_calendar(part: Message) -> bool:
    return part.get_content_type() == "text/calendar"


def _one_version(versions: list[Message]) -> list[Message]:
    """The last is the richest, and the only one that may carry attachments."""
    return [part for part in versions if not _is_calendar(part)][-1:]


def _charset(part: Message) -> str | None:
    label = part.get_content_charset("")
    return _MEANT.get(label, label) or None


def _header(part: Message, name: str) -> str:
    values = (value for key, value in part.raw_items() if key.lower() == name.lower())
    return _unfolded(next(values, ""))


def _unfolded(value: str) -> str:
    """With its encoded words decoded. As a subject, since that takes any text."""
    return one_line(str(email.policy.default.header_fetch_parse("Subject", value[:_HEADER_CHARS])))

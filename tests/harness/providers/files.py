"""Images and PDFs in a prompt, and whether a provider could decode them."""

import base64
import binascii
import re
import struct
import zlib
from typing import NamedTuple

PDF = "application/pdf"
# How a whole file of each type starts and ends. One that has only the start is broken, as a cut download is.
FORMS = {
    "image/png": rb"\x89PNG\r\n\x1a\n.*IEND.{4}",
    "image/jpeg": rb"\xff\xd8\xff.*\xff\xd9",
    "image/gif": rb"GIF8[79]a.*;",
    "image/webp": rb"RIFF.{4}WEBP.+",
    PDF: rb"%PDF-.*%%EOF\s*",
}


class File(NamedTuple):
    media_type: str
    base64: str

    @classmethod
    def from_url(cls, url: str) -> "File":
        found = re.fullmatch(r"data:([^;,]+);base64,(.*)", url, re.DOTALL)
        return cls(found[1], found[2]) if found else cls("", "")

    @property
    def content(self) -> bytes:
        try:
            return base64.b64decode(self.base64, validate=True)
        except binascii.Error:
            return b""

    @property
    def true_type(self) -> str | None:
        content = self.content
        return next((kind for kind, form in FORMS.items() if re.fullmatch(form, content, re.DOTALL)), None)

    @property
    def is_image(self) -> bool:
        return self.true_type not in (None, PDF)


def png(shade: int = 0) -> bytes:
    """One grey pixel."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes([0, shade]))) + chunk(b"IEND", b"")


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()

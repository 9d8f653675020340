"""Tells a file's format from its first bytes, never from its name."""

import re

from tamperlens.errors import TamperlensError

HEAD = 1024
"""How many bytes `identify` looks at."""

_RAW = rb"II\*\x00.{4}CR|IIR[OS]|MMOR|IIU\x00|FUJIFILMCCD-RAW|.{4}ftypcrx |.{6}HEAPCCDR|FOVb|\x00MRM"
_CONTAINERS = {
    "ZIP": rb"PK(\x03\x04|\x05\x06)",
    "e-mail": rb"(?i)(\xef\xbb\xbf)?(From [^\n]*\n)?([!-9;-~]+:[^\n]*\n([ \t][^\n]*\n)*)*?"
    rb"(From|Received|Return-Path|Delivered-To|MIME-Version|Message-ID|DKIM-Signature|ARC-Seal|X-[\w-]+):",
}
_READ = {
    "camera RAW": _RAW,
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "WebP": rb"RIFF.{4}WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c-\x7c]\x00{3}",
    "AVIF": rb".{4}ftyp(.{4}){0,8}avi[fs]",
    "HEIC": rb".{4}ftyp(.{4}){0,8}(hei[cxms]|hev[cxms]|m[is]f1)",
    "JPEG 2000": rb"\x00{3}\x0cjP  |\xff\x4f\xff\x51",
    "JPEG XL": rb"\xff\x0a|\x00{3}\x0cJXL ",
    "PNM": rb"P[1-6]\s+[#\d]",
    "PDF": rb"(?!PK).*?%PDF-\d",  # viewers allow some bytes before the header
}
_NOT_READ = {
    "a Photoshop document": rb"8BPS",
    "a DICOM image": rb".{128}DICM",
    "an OpenEXR image": rb"\x76\x2f\x31\x01",
    "a PostScript drawing": rb"%!PS|\xc5\xd0\xd3\xc6",
    "a video": rb".{4}(ftyp|moov)|RIFF.{4}AVI |\x1a\x45\xdf\xa3",
    "an archive other than ZIP, or an older office document": rb"\xd0\xcf\x11\xe0|\x1f\x8b|Rar!|7z\xbc\xaf",
    "a web page, not an image": rb"(?i).{0,3}\s*<(!doctype html|html)",
    "an SVG drawing": rb".*<svg",
    "text, not an image": rb"[^\x00-\x08\x0e-\x1a]{8,}\Z",
}


def container_kind(data: bytes) -> str | None:
    """Office documents are ZIP archives."""
    return next((kind for kind, pattern in _CONTAINERS.items() if re.match(pattern, data[:HEAD])), None)


def identify(data: bytes) -> str:
    """The name of a format that can be read, or an error that says what the file is instead."""
    head = data[:HEAD]
    if not head:
        raise TamperlensError("The file is empty.")
    for kind, pattern in (_READ | _NOT_READ).items():
        if re.match(pattern, head, re.DOTALL):
            if kind in _READ:
                return kind
            raise TamperlensError(f"Unsupported format: the file is {kind}.")
    raise TamperlensError(f"The file is not an image in a supported format ({', '.join(_READ)}).")

"""Tell the files that may hold GPU code in a form that debgen does not read.

"No AMD GPU code" must never be said of something that was not looked into.
"""

import re

HEAD_SIZE = 262  # A tar file's mark comes this late.
KPACKED = "kpack'ed file"  # AMD's tool has moved its code to .kpack files

_PACKAGES = {
    b"!<arch>\ndebian-binary": "package",
    b"\xed\xab\xee\xdb": "RPM package",
    b"PK\x03\x04": "zip archive",
    b"7z\xbc\xaf\x27\x1c": "7z archive",
    b"hsqs": "squashfs image",
    b"KPAK": "kpack archive",
    b"AKS2": "AOTriton archive",
    b"MZ\x90\x00": "Windows file",
    b"MZx\x00": "Windows file",
}
_COMPRESSED = (b"\x1f\x8b\x08", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"BZh", b"\x04\x22\x4d\x18")
# Debian compresses all of these, and every package has some.
_DOCUMENT = re.compile(r"(?:^|/)share/(?:doc|info|man)/")


def kind_of(path: str, head: bytes) -> str | None:
    """What the file is, as a noun that takes an "s", if it is of such a kind."""
    if _DOCUMENT.search(path):
        return None
    for magic, kind in _PACKAGES.items():
        if head.startswith(magic):
            return "package" if path.endswith(".whl") else kind
    if head[257:262] == b"ustar":
        return "tar archive"
    if head.startswith(_COMPRESSED) or path.endswith((".co.zlib", ".hsaco.zlib")):
        return "tar archive" if re.search(r"\.tar\.\w+$|\.t[gx]z$", path) else "compressed file"
    return None

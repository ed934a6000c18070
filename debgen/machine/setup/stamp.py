"""Tell quickly whether a GPU package or a card has changed since the hook last looked.

The hook runs after every install on the machine, and few of those concern a GPU. So this imports
nothing more of debgen.
"""

import os
import zlib

CONFIGURATION = "/etc/apt/apt.conf.d/80debgen-setup"  # the hook
STATE = "/var/lib/debgen"
PATH = f"{STATE}/setup.stamp"  # the last fingerprint, and what to say while it holds

# dpkg's stanza for a package with GPU code or kernel files has one of these, in its name, its
# dependencies or a field of its own. Tools differ in the case of X-ROCm-GPU-Architecture's start.
GPU_WORDS = (
    "libamdhip64", "hip-runtime", "-Architecture:", "rocblas", "hipblaslt", "hipsparselt",
    "miopen", "aotriton",
)  # fmt: skip

_OWN_PACKAGES = ("Package: debgen\n", "Package: libamdgpu-packs")
_DPKG = "/var/lib/dpkg"
_PCI = "/sys/bus/pci/devices"
_KFD = "/sys/class/kfd/kfd/topology/nodes"


def read() -> tuple[str, str]:
    """The last fingerprint, and the reminder."""
    last, _, reminder = _read(PATH).decode(errors="replace").partition("\n")
    return last, reminder


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _names(directory: str) -> list[str]:
    return sorted(os.listdir(directory)) if os.path.isdir(directory) else []


def _gpu_stanzas() -> list[bytes]:
    """From dpkg's status. Searching the whole is quicker than each stanza."""
    status = _read(f"{_DPKG}/status")
    stanzas = set()
    for word in (*GPU_WORDS, *_OWN_PACKAGES):
        end = 0
        while (found := status.find(word.encode(), end)) >= 0:
            start, end = status.rfind(b"\n\n", 0, found) + 1, status.find(b"\n\n", found)
            end = len(status) if end < 0 else end
            stanzas.add(status[start:end].strip())
    return sorted(stanzas)


def _unpacking_time(stanza: bytes) -> int:
    """dpkg writes a package's list of files anew whenever it unpacks the package."""
    fields = dict(line.partition(": ")[::2] for line in os.fsdecode(stanza).split("\n"))
    name = fields.get("Package")
    for stem in (name, f"{name}:{fields.get('Architecture')}"):
        if os.path.exists(path := f"{_DPKG}/info/{stem}.list"):
            return os.stat(path).st_ctime_ns
    return 0


def fingerprint() -> str:
    """It changes with a GPU package's version or state, with its reinstalling, and with a card."""
    parts = []
    for stanza in _gpu_stanzas():
        parts += [stanza, b"%d" % _unpacking_time(stanza)]
    for device in _names(_PCI):
        if _read(f"{_PCI}/{device}/vendor").startswith(b"0x1002"):
            parts.append(_read(f"{_PCI}/{device}/device"))
    for node in _names(_KFD):
        lines = _read(f"{_KFD}/{node}/properties").splitlines()
        parts += [line for line in lines if line.startswith(b"gfx_target_version")]
    data = b"\n".join(parts)
    return f"1 {len(data)} {zlib.crc32(data):08x}"  # The first word is the stamp's format.

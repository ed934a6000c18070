"""The hook that apt runs after dpkg.

It runs after every install on the machine, and few of those concern a GPU. So it first compares a
fingerprint of the GPU packages and the cards with the last one, and loads the rest of debgen only
if they differ. Keep its imports light.
"""

import os
import sys
import zlib

CONFIGURATION = "/etc/apt/apt.conf.d/80debgen-setup"
STATE = "/var/lib/debgen"
HOME = os.path.abspath(__file__).rsplit(os.sep, 4)[0]  # the directory that holds debgen/

# dpkg's stanza for a package with GPU code or kernel files has one of these, in its name, its
# dependencies or a field of its own. Tools differ in the case of X-ROCm-GPU-Architecture's start.
GPU_WORDS = (
    "libamdhip64", "hip-runtime", "-Architecture:", "rocblas", "hipblaslt", "hipsparselt",
    "miopen", "aotriton",
)  # fmt: skip

_STAMP = f"{STATE}/setup.stamp"  # the last fingerprint, and what to say while it holds
_DPKG = "/var/lib/dpkg"
_PCI = "/sys/bus/pci/devices"
_KFD = "/sys/class/kfd/kfd/topology/nodes"

# Not -m, whose machinery takes longer to load than the idle hook takes to run.
_CALL = "from debgen.machine.setup import after_apt; after_apt.main()"
_TEMPLATE = """\
// Written by `debgen setup`, and removed by `debgen setup --undo`.
// It slims GPU libraries after each upgrade. It never fails, and does nothing once debgen is gone.
DPkg::Post-Invoke {{ "{command}"; }};
"""


def configuration() -> str:
    from debgen.base.errors import UserError

    script = os.path.abspath(__file__)
    for path in (script, sys.executable):
        if not path.isprintable() or set(path) & set("'\"%\\"):
            cause = "apt's configuration cannot name this path"
            raise UserError(cause, path=path, remedy="install debgen elsewhere")
    # -E and -s: root must not run what the caller's environment or home points to.
    start = f"cd '{HOME}' && '{sys.executable}' -B -E -s -c '{_CALL}'"
    installed = f"[ -f '{script}' ] && [ -x '{sys.executable}' ]"
    return _TEMPLATE.format(command=f"if {installed}; then {start}; fi || true")


def is_roots_own() -> bool:
    """Whether only root can change the code that the hook runs."""
    for path in (os.path.abspath(__file__), os.path.realpath(sys.executable)):
        while path != "/":
            status = os.stat(path)
            if status.st_uid or status.st_mode & 0o002:
                return False
            path = os.path.dirname(path)
    return True


def install() -> None:
    _remove(_STAMP)
    _write(CONFIGURATION, configuration())


def is_installed() -> bool:
    return _read(CONFIGURATION).decode(errors="replace") == configuration()


def remove() -> None:
    _remove(CONFIGURATION)
    _remove(_STAMP)


def remembered() -> tuple[str, str]:
    last, _, reminder = _read(_STAMP).decode(errors="replace").partition("\n")
    return last, reminder


def remember(current: str, reminder: str) -> None:
    _write(_STAMP, f"{current}\n{reminder}")


def _write(path: str, text: str) -> None:
    from debgen.base import atomic

    atomic.write_bytes(path, text.encode())
    os.chmod(path, 0o644)  # apt stops for any user who cannot read its configuration.


def _remove(path: str) -> None:
    if os.path.lexists(path):
        os.unlink(path)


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
    for word in (*GPU_WORDS, "Package: debgen\n"):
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

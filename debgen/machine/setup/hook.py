"""Install the hook that apt runs, as root, after dpkg and after `apt update`.

It must run no file that a user can write. Debian's debgen runs where it is. Any other, such as
pipx's, is first copied to a directory of root's, with the libraries that the hook needs.
"""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from debgen import __version__
from debgen.base import atomic, resources
from debgen.base.textfile import read_or_empty
from debgen.machine.setup import stamp
from debgen.machine.setup.stamp import CONFIGURATION

_DEBIAN_PYTHON = "/usr/bin/python3"
_DEBIAN_MODULES = Path("/usr/lib/python3/dist-packages")
_COPIES = Path(stamp.STATE, "hook")
# python-debian takes whichever of the last two its version needs.
_MODULES = ("debgen", "yaml", "zstandard", "debian", "chardet", "charset_normalizer")
_HOME = Path(__file__).parents[3]  # the directory that holds debgen/

# -I keeps out whatever the caller's environment, home or working directory points to. The umask is
# for the bytecode that Python caches.
_START = (
    "umask 022; [ ! -f {home}/debgen/__init__.py ] || {python} -I -c 'import sys;"
    " sys.path.insert(0, sys.argv[1]); from debgen.machine.setup import after_apt;"
    " after_apt.{function}()' {home} || true"
)
_TEMPLATE = """\
// Written by `debgen setup`, and removed by `debgen setup --undo`.
// It packs GPU libraries after each upgrade, and says when a card lacks its code.
// If that fails, or debgen is gone, apt still succeeds.
DPkg::Post-Invoke {{ "{after_dpkg}"; }};
APT::Update::Post-Invoke {{ "{remind}"; }};
"""


def is_installed() -> bool:
    """Whether it is as install() would leave it."""
    has_debgen = (_home() / "debgen").is_dir() or not is_possible()
    return has_debgen and read_or_empty(CONFIGURATION) == _configuration()


def is_possible() -> bool:
    """False with a Python of the user's own, as uv and conda install."""
    return _python() is not None


def needs_copy() -> bool:
    return _HOME != _DEBIAN_MODULES


def install() -> None:
    forget()
    if not is_possible():
        remove()
        return
    if needs_copy():
        _copy_modules(_home())
    _write(CONFIGURATION, _configuration())
    for copy in _COPIES.glob("*"):
        if copy != _home():
            shutil.rmtree(copy)


def remove() -> None:
    Path(CONFIGURATION).unlink(missing_ok=True)
    forget()
    shutil.rmtree(_COPIES, ignore_errors=True)


def remember(fingerprint: str, reminder: str) -> None:
    """The hook has nothing to do but repeat the reminder, for as long as this fingerprint holds."""
    _write(stamp.PATH, f"{fingerprint}\n{reminder}")


def forget() -> None:
    Path(stamp.PATH).unlink(missing_ok=True)


def _home() -> Path:
    """Where the hook finds debgen. Compiled modules fit only one version of Python."""
    return _COPIES / f"{__version__}-{sys.implementation.cache_tag}" if needs_copy() else _HOME


def _python() -> str | None:
    """The interpreter behind any virtual environment, if only root can change it."""
    if not needs_copy():
        return _DEBIAN_PYTHON
    python = os.path.realpath(sys.executable)
    if sys.prefix != sys.base_prefix:
        python = os.path.realpath(sys._base_executable)  # type: ignore[attr-defined]
    fits_in_apt_conf = python.isprintable() and not set(python) & set("'\"%\\")
    return python if fits_in_apt_conf and _is_roots(python) and _is_roots(os.__file__) else None


def _is_roots(path: str) -> bool:
    real = Path(path).resolve()
    for status in map(os.stat, [real, *real.parents]):
        if status.st_uid != 0 or status.st_mode & 0o022:
            return False
    return True


def _configuration() -> str:
    if not is_possible():
        return ""
    commands = {}
    for function in "after_dpkg", "remind":
        commands[function] = _START.format(home=_home(), python=f"'{_python()}'", function=function)
    return _TEMPLATE.format(**commands)


def _copy_modules(home: Path) -> None:
    """Only contents are copied, so every file is root's, and no link leads back."""
    with atomic.parents_of(home), atomic.new_directory(home) as partial:
        for name in _MODULES:
            found = importlib.util.find_spec(name)
            source = Path(found.origin).parent if found and found.origin else None
            if source and source.parent != _DEBIAN_MODULES:
                _copy_tree(source, Path(partial, name))
        data = Path(partial, "debgen/data")
        data.mkdir()
        shutil.copyfile(resources.ARCHMAP, data / "archmap.yaml")
        os.chmod(partial, 0o755)
        shutil.rmtree(home, ignore_errors=True)


def _copy_tree(source: Path, copy: Path) -> None:
    for path in [*source.rglob("*.py"), *source.rglob("*.so")]:
        relative = path.relative_to(source)
        if relative.parts[0] != "data":  # debgen's own, of which the hook needs only the map
            (copy / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy / relative)


def _write(path: str, text: str) -> None:
    atomic.write_bytes(path, text.encode())
    os.chmod(path, 0o644)  # apt stops for any user who cannot read its configuration.

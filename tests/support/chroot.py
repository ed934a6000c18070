"""Throw-away Debian chroots: a cached image, an overlay on it, and private namespaces.

Every command runs in its own mount and PID namespace, so no mount or process outlives it, and
nothing that it installs reaches the host.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from .archive import KEYRING, mirror
from .cache import CACHE, cached
from .needs import need_root, need_tools

# "minimal" is a user's machine; "build" is a maintainer's, with the real hipcc.
IMAGES = {
    "minimal": (),
    "build": (
        "build-essential", "debhelper", "cmake", "hipcc", "rocm-cmake", "libamdhip64-dev",
        "lintian", "fakeroot", "dh-python", "python3-dev", "python3-setuptools", "file",
    ),
}  # fmt: skip

# "experimental" is sid with experimental's ROCm. At sid's own priority, apt takes these packages
# whenever they are newer, and leaves the rest of experimental, such as its libc, alone.
_EXPERIMENTAL_PINS = """\
Package: src:roc* src:hip* src:aqlprofile src:miopen src:rccl src:pkg-rocm-tools
Pin: release a=experimental
Pin-Priority: 500
"""

_ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LC_ALL": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
}


def image(suite, flavour):
    """The cached root directory for this suite and flavour."""
    need_root()
    need_tools("mmdebstrap", "unshare")
    packages = IMAGES[flavour]

    def make(root):
        subprocess.run(
            [
                "mmdebstrap", "--quiet", "--mode=root", "--variant=apt", "--skip=cleanup/apt/lists",
                f"--keyring={KEYRING}", *(f"--include={package}" for package in packages),
                '--aptopt=Acquire::Check-Valid-Until "false"', '--aptopt=Acquire::Languages "none"',
                '--aptopt=Acquire::Retries "3"', "--dpkgopt=force-unsafe-io",
                '--customize-hook=chroot "$1" apt-cache -qq gencaches',
                suite, root, f"deb {mirror()} {suite} main",
            ],
            check=True,
        )  # fmt: skip

    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:8]
    return cached(f"images/{suite}-{flavour}-{digest}", make)


def _layer(name, base, script):
    """The cached changes that `script` makes to Chroot(*base)."""

    def make(layer):
        with Chroot(*base) as machine:
            machine.run(f"{script}\napt-get clean")
            machine.host_path("/").rename(layer)

    return cached(f"layers/{name}", make)


def layers(suite, flavour):
    """The cached directories that make up this suite and flavour, with the top one first."""
    if suite != "experimental":
        return [image(suite, flavour)]
    script = f"""
        echo 'deb {mirror()} experimental main' >/etc/apt/sources.list.d/experimental.list
        printf %s {shlex.quote(_EXPERIMENTAL_PINS)} >/etc/apt/preferences.d/experimental
        apt-get -qq update --error-on=any -o APT::Get::List-Cleanup=0 -o Dir::Etc::SourceParts=- \\
            -o Dir::Etc::SourceList=sources.list.d/experimental.list
        apt-get install -qq --no-install-recommends --autoremove {" ".join(IMAGES[flavour])}
        apt-cache -qq gencaches
    """
    sid = image("sid", flavour)
    return [_layer(f"experimental-on-{sid.name}", ("sid", flavour), script), sid]


class Chroot:
    """A disposable machine. Changes last from one run() to the next, until close().

    `suite` is a Debian release, or "experimental" for sid with experimental's ROCm.
    `shared` is a host directory that appears as /build, and `sysfs` one that appears as /sys.
    `packages` are installed on top of the image, once, in a cached layer.
    """

    def __init__(self, suite="trixie", flavour="minimal", packages=(), shared=None):
        self.suite = suite
        self._layers = layers(suite, flavour)
        if packages:
            self._layers.insert(0, self._package_layer(suite, flavour, sorted(packages)))
        (CACHE / "scratch").mkdir(exist_ok=True)
        self._top = Path(tempfile.mkdtemp(dir=CACHE / "scratch"))
        for name in ("upper", "work", "root", "sys", "build"):
            (self._top / name).mkdir()
        self.sysfs = self._top / "sys"
        self.shared = Path(shared) if shared else self._top / "build"

    def _package_layer(self, suite, flavour, packages):
        script = f"apt-get install -qq --no-install-recommends {shlex.join(packages)}"
        digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
        return _layer(f"{self._layers[0].name}-{digest}", (suite, flavour), script)

    def run(self, script, *, cwd="/build", env=None, check=True, merge=True):
        """Run a shell script as root. With `merge`, .stdout holds standard error too."""
        setup = """
            set -e
            mount -t overlay overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" "$2/root"
            mkdir -p "$2/root/build"
            mount --bind "$3" "$2/root/build"
            mount --bind "$2/sys" "$2/root/sys"
            mount -t proc proc "$2/root/proc"
            root=$2/root; shift 3
            exec chroot "$root" "$@"
        """
        variables = [f"{name}={value}" for name, value in {**_ENVIRONMENT, **(env or {})}.items()]
        result = subprocess.run(
            [
                "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", setup, "sh",
                ":".join(map(str, self._layers)), self._top, self.shared,
                "env", "-i", "-C", cwd, *variables, "sh", "-ec", script,
            ],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge else subprocess.PIPE,
            text=True, errors="replace", check=False,
            env={**os.environ, "PATH": _ENVIRONMENT["PATH"]},
        )  # fmt: skip
        if check and result.returncode:
            output = (result.stdout + (result.stderr or ""))[-12000:]
            raise AssertionError(f"exit {result.returncode} from: {script}\n{output}")
        return result

    def output(self, script, **options):
        """The script's standard output, stripped."""
        return self.run(script, merge=False, **options).stdout.strip()

    def host_path(self, path):
        """Where the host finds a file that was written in the chroot, or puts one for it."""
        return self._top / "upper" / path.lstrip("/")

    def close(self):
        shutil.rmtree(self._top, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

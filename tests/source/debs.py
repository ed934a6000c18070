"""Look into built packages with dpkg-deb, roc-obj-ls and LLVM, which share no code with debgen."""

import re
import subprocess

FIVE_GROUPS = {
    "gfx8": {"gfx803"},
    "gfx9-gcn": {"gfx900", "gfx906"},
    "gfx9-cdna": {"gfx908", "gfx90a"},
    "gfx10": {"gfx1010", "gfx1030"},
    "gfx11": {"gfx1100", "gfx1101", "gfx1102"},
}
LIBDIR = "usr/lib/x86_64-linux-gnu"


def deb(directory, package):
    (path,) = directory.glob(f"{package}_*.deb")
    return path


def built(directory):
    return {path.name.partition("_")[0] for path in directory.glob("*.deb")}


def field(directory, package, name):
    return subprocess.check_output(
        ["dpkg-deb", "-f", deb(directory, package), name], text=True
    ).strip()


def control_file(directory, package, name):
    return subprocess.check_output(["dpkg-deb", "-I", deb(directory, package), name], text=True)


def files(directory, package):
    """Files and links, without documentation."""
    listing = subprocess.check_output(["dpkg-deb", "-c", deb(directory, package)], text=True)
    paths = (line.partition(" ./")[2].partition(" -> ")[0] for line in listing.splitlines())
    return {
        p for p in paths if p and not p.endswith("/") and not re.match("usr/share/(doc|lint)", p)
    }


def isas(builder, package, path):
    """The targets in one file of a package in /build. sid has no roc-obj-ls."""
    listing = builder.output(
        f"""
        cd $(mktemp -d); dpkg-deb -x /build/{package}_*.deb .
        if command -v roc-obj-ls; then
            roc-obj-ls $(realpath {path})
        else
            /usr/lib/llvm-*/bin/llvm-objdump --offloading {path}
        fi
        """
    )
    return set(re.findall(r"amdhsa--(\S+)", listing))


def installed(machine, pattern):
    listing = machine.output(f"dpkg-query -Wf '${{db:Status-Abbrev}}${{Package}}\\n' '{pattern}'")
    return {line[3:] for line in listing.splitlines() if line.startswith("ii")}


def call(machine, soname, function, env=None):
    """What a string function of the library returns, as the dynamic linker finds it."""
    script = (
        f"import ctypes; f = ctypes.CDLL('{soname}').{function}; "
        "f.restype = ctypes.c_char_p; print(f().decode())"
    )
    return machine.output(f'python3 -c "{script}"', env=env)

"""What must hold for debgen's own .deb, whichever suite built it."""

import json
import shlex

import pytest
from debian.deb822 import Packages

from debgen import __version__
from debgen.cli import COMMANDS
from tests.formats import samples
from tests.formats.split import IMPORT
from tests.support.chroot import Chroot

from .source import DEB, LIBRARIES, LOADER_DEB, PORTABLE_DEB, build_deb

COMPLETIONS = {
    "debgen gen": "debgen generate",
    "debgen doc": "debgen doctor",
    "debgen convert --group gfx9-g": "debgen convert --group gfx9-gcn",
    "debgen setup --und": "debgen setup --undo",
    "debgen init --no-g": "debgen init --no-groups",
    "debgen slim --in-p": "debgen slim --in-place",
    "debgen targets --format cm": "debgen targets --format cmake",
    "debgen targets gfx9-c": "debgen targets gfx9-cdna",
    "debgen detect --suite tri": "debgen detect --suite trixie",
    "debgen inspect /etc/debian_v": "debgen inspect /etc/debian_version",
}


def install(suite, directory, *more):
    """A machine with nothing but the package, its Depends and `more`."""
    machine = Chroot(suite, "minimal", (*LIBRARIES, "apt-utils", "xz-utils", *more), directory)
    try:
        # The loader needs a newer C library than bookworm's, where debgen does without it.
        machine.run(f"dpkg -i {DEB} {PORTABLE_DEB} {'' if suite == 'bookworm' else LOADER_DEB}")
    except AssertionError:
        machine.close()
        raise
    return machine


def sample_deb(library):
    return samples.deb({"usr/lib/x86_64-linux-gnu/libfoo.so.0": library.read_bytes()})


def check_repository(directory):
    """What `convert` makes of sample_deb(). The loader's package comes from debgen's own files."""
    index = Packages.iter_paragraphs((directory / "Packages").read_text(), use_apt_pkg=False)
    files = {stanza["Package"]: directory / stanza["Filename"] for stanza in index}
    assert {"libfoo0", "libfoo0-gfx10", "libamdgpu-packs1"} <= set(files)
    assert all(path.is_file() for path in files.values())


def check_main_job(machine):
    """`init`, `slim`, `convert` and the commands that judge their results."""
    assert machine.output("debgen --version", cwd="/") == f"debgen {__version__}"
    machine.run("debgen/debian/tests/main-job")

    (machine.shared / "linked").mkdir(exist_ok=True)
    library = samples.Linker(machine.shared / "linked").link([samples.bundle()], extra=IMPORT)
    machine.run(f"debgen slim /build/linked/{library.name} --group gfx10 -o /tmp/slim/", cwd="/")
    machine.run("cmp /tmp/slim/amdgpu-loader/* /usr/lib/*/debgen/*/libamdgpu-packs-*.so")
    found = json.loads(machine.output("debgen inspect --json /tmp/slim/*.so", cwd="/"))
    assert set(found["targets"]) == {"gfx1010", "gfx1030"}
    (machine.shared / "linked/foo.deb").write_bytes(sample_deb(library))
    machine.run("rm -rf /tmp/repo; debgen convert /build/linked/foo.deb -o /tmp/repo", cwd="/")
    check_repository(machine.host_path("/tmp/repo"))
    (machine.shared / "kernels.co").write_bytes(samples.bundle())
    machine.run("debgen doctor /build/kernels.co --gpu gfx1030", cwd="/")
    assert machine.run("debgen doctor kernels.co --gpu gfx1201", check=False).returncode == 1


class Package:
    """Tests for a subclass that names a `suite`."""

    @pytest.fixture(scope="class")
    @classmethod
    def built(cls, once):
        return once(f"debgen-{cls.suite}", lambda directory: build_deb(cls.suite, directory))

    @pytest.fixture(scope="class")
    @classmethod
    def machine(cls, built):
        with install(cls.suite, built) as machine:
            yield machine

    @pytest.fixture(scope="class")
    @classmethod
    def desktop(cls, built):
        tools = ("bash-completion", "fish", "man-db", "mount", "zsh")
        with install(cls.suite, built, *tools) as machine:
            yield machine

    def test_lintian_has_no_error_or_warning(self, built):
        assert (built / "lintian.txt").read_text() == ""

    def test_the_main_job(self, machine):
        check_main_job(machine)

    def test_the_map_and_schemas_are_where_the_manual_says(self, machine):
        machine.run(
            """
            cmp debgen/archmap.yaml /usr/share/debgen/archmap.yaml
            diff -r debgen/schemas /usr/share/debgen/schemas/
            diff -r debgen/docs /usr/share/doc/debgen/docs
            cmp debgen/CHANGELOG.md /usr/share/doc/debgen/CHANGELOG.md
            """
        )

    @pytest.mark.long
    def test_man_finds_every_page(self, desktop):
        for name in COMMANDS:
            assert f"debgen {name} [OPTIONS]" in desktop.output(f"man debgen {name}")
        assert "split-version" in desktop.output("man 5 debgen.yaml")
        assert "integrated-pci" in desktop.output("man 5 archmap.yaml")
        assert "NO_COLOR" in desktop.output("man debgen")
        for name in desktop.output("cd /usr/bin; ls dh_debgen*").split():
            assert "dh-sequence-debgen" in desktop.output(f"man {name}")

    @pytest.mark.parametrize("shell", ["bash", "zsh"])
    @pytest.mark.long
    def test_tab_completes(self, desktop, shell):
        found = desktop.output(
            f"""
            mount -t devpts -o newinstance devpts /dev/pts
            python3 debgen/tests/shipping/terminal.py {shell} {shlex.join(COMPLETIONS)}
            """
        )
        assert found.splitlines() == list(COMPLETIONS.values())

    @pytest.mark.long
    def test_fish_completes(self, desktop):
        script = "for line in $argv; complete --do-complete $line; end"
        found = desktop.output(shlex.join(["fish", "-c", script, *COMPLETIONS]))
        words = [line.split("\t")[0] for line in found.splitlines()]
        assert words == [line.split()[-1] for line in COMPLETIONS.values()]

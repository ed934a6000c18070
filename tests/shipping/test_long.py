"""debgen's own Debian package on sid, and the tests on bookworm's Python libraries."""

import re

import pytest

from tests.support import toy
from tests.support.chroot import Chroot
from tests.support.piuparts import piuparts

from . import installed
from .source import DEB, LIBRARIES, LOADER_DEB, PORTABLE_DEB, build_dependencies, copy_source

pytestmark = [pytest.mark.long, pytest.mark.chroot]


class TestSid(installed.Package):
    suite = "sid"

    def test_the_build_runs_its_tests(self, built):
        log = (built / "build.log").read_text()
        assert "+ debgen generate --check" in log
        assert re.search(r"tests/loader/test_unpacking.py \.+", log)

    def test_lintian_at_its_strictest_has_no_error_or_warning(self, built):
        with Chroot("sid", "build", shared=built) as machine:
            report = machine.output("lintian --allow-root --fail-on none -EIL +pedantic *.changes")
        assert re.findall(r"^[EW]: .*", report, re.M) == []

    def test_the_autopkgtest_cuts_and_loads_a_library(self, built):
        debs = f"./{DEB} ./{LOADER_DEB} ./{PORTABLE_DEB}"
        with Chroot("sid", "build", build_dependencies(), built) as machine:
            machine.run(f"apt-get install -y --no-install-recommends {debs}")
            machine.run("debgen/debian/tests/cut-and-load")

    def test_piuparts_passes(self, built, tmp_path):
        debs = [path for path in built.glob("*.deb") if "dbgsym" not in path.name]
        piuparts("sid", debs, tmp_path, "--no-upgrade-test")

    def test_it_builds_and_installs_where_there_is_no_hip(self, tmp_path):
        """The builder's own architecture is taken off the lists."""
        tree = copy_source(tmp_path / "debgen")
        toy.edit(tree / "debian/control", "amd64 arm64", "arm64")
        with Chroot("sid", "build", build_dependencies(), tmp_path) as machine:
            toy.build(machine, tree, "-B -Pnocheck", env={"DEB_BUILD_OPTIONS": "nocheck"})
            assert [path.name for path in tmp_path.glob("*.deb")] == [DEB]
            machine.run(f"apt-get install -y --no-install-recommends ./{DEB}")
            machine.run("debgen/debian/tests/main-job")


def test_the_oldest_libraries_pass_the_tests(tmp_path):
    copy_source(tmp_path / "debgen")
    tools = ("devscripts", "dpkg-dev", "git", "make", "mount", "python3-pytest")
    with Chroot("bookworm", "minimal", (*LIBRARIES, *tools), tmp_path) as machine:
        machine.run(
            """
            mount -t devpts -o newinstance devpts /dev/pts
            python3 -m pytest -q --tb=short -m 'not chroot and not long' \\
                tests/source tests/check tests/detect tests/shipping/test_cli.py
            """,
            cwd="/build/debgen",
        )

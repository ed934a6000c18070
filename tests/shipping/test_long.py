"""debgen's own Debian package on sid, and the tests on bookworm's Python libraries."""

import pytest

from tests.support.chroot import Chroot

from . import installed
from .source import LIBRARIES, copy_source

pytestmark = [pytest.mark.long, pytest.mark.chroot]


class TestSid(installed.Package):
    suite = "sid"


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

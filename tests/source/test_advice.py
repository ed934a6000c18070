"""init says when a split does not pay."""

import pytest

from tests.formats import samples
from tests.source import upstream
from tests.support import toy
from tests.support.archive import apt_environment
from tests.support.cli import debgen


@pytest.mark.chroot
@pytest.mark.parametrize(
    ("source", "said"),
    [("rocfft", "librocfft0: A split does not pay"), ("rocsolver", "run debgen inspect on its")],
)
def test_from_the_size_in_apt_s_lists(tmp_path, source, said):
    tree = upstream.unpack_packaging(tmp_path / source, "sid", source)
    sid = {"APT_CONFIG": apt_environment("sid")["APT_CONFIG"]}
    assert said in debgen("init", tree, env=sid).stderr
    assert "2 GiB" not in (tree / "debian/changelog").read_text().partition(" -- ")[0]


@pytest.mark.parametrize("is_damaged", [False, True])
def test_from_a_package_that_was_built_beside_the_tree(unsplit, is_damaged):
    toy.edit(unsplit / "debian/control", ", cmake", ", cmake, hipcc")
    deb = samples.deb({"usr/lib/toy.co": samples.bundle()})
    (unsplit.parent / "libtoy0_1.0-1_amd64.deb").write_bytes(deb[:100] if is_damaged else deb)
    report = debgen("init", unsplit).stderr
    assert ("libtoy0: `debgen inspect` recommends" in report) != is_damaged

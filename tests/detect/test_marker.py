import subprocess

import pytest

from debgen.base.errors import UserError
from tests.detect.system import SPLIT, System, invoke
from tests.support.needs import need_tools
from tests.support.sysfs import Card


@pytest.fixture(autouse=True)
def dpkg():
    need_tools("dpkg-deb")


def field(deb, name):
    return subprocess.check_output(["dpkg-deb", "-f", deb, name], text=True).strip()


@pytest.mark.parametrize(
    ("cards", "dropped"),
    [
        (["gfx1103", "gfx1030"], "gfx8 gfx9-gcn gfx9-cdna gfx9 gfx11 gfx12"),
        (["gfx906", "gfx1100"], "gfx8 gfx9-cdna gfx10 gfx12"),
    ],
)
def test_relations(tmp_path, cards, dropped):
    deb = tmp_path / "marker.deb"
    System(tmp_path, *cards).detect("--marker", deb)
    for name, prefix in (("Provides", "amdgpu-without-"), ("Conflicts", "amdgpu-code-")):
        assert field(deb, name) == ", ".join(prefix + group for group in dropped.split())
    names = ("Package", "Architecture", "Multi-Arch")
    assert [field(deb, name) for name in names] == ["amdgpu-local", "all", "foreign"]


@pytest.mark.parametrize("setting", ["gfx11\n", "\ufeffAMDGPU_GROUP='gfx1101'\r\n"])
def test_the_administrators_group_is_kept(tmp_path, setting):
    system = System(tmp_path, "gfx1030")
    system.write("etc/amdgpu-group", setting)
    system.detect("--marker", tmp_path / "marker.deb")
    assert field(tmp_path / "marker.deb", "Conflicts").endswith("gfx9, amdgpu-code-gfx12")


def test_the_command_names_what_must_stay(tmp_path):
    system = System(tmp_path, "gfx1030")
    system.install("libfoo0", SPLIT)
    system.record("libfoo0", "Depends: libfoo0-gfx11 (= 1) | amdgpu-without-gfx11")
    system.record("libbar0-gfx11", "Provides: amdgpu-code-gfx11", "Depends: libfoo0-gfx11")
    system.record("app", "Depends: libfoo0")
    system.record("picky", "Depends: libc6, libfoo0-gfx11 (>= 1)")
    deb = tmp_path / "my marker.deb"
    output = invoke("detect", *system.options, "--marker", deb).stdout
    assert f"sudo apt install --reinstall '{deb}' libfoo0 picky\n" in output


@pytest.mark.parametrize(
    ("cards", "status"), [([], 1), ([Card("7fff", 0, 0, kfd=False), "gfx1030"], 3)]
)
def test_none_is_built_on_doubt(tmp_path, cards, status):
    deb = tmp_path / "marker.deb"
    assert System(tmp_path, *cards).detect("--marker", deb, status=status)["marker"] is None
    assert not deb.exists()


def test_a_library_that_lacks_the_group_keeps_its_metapackage(tmp_path):
    system = System(tmp_path, "gfx1030")
    system.install("libfoo0", ["gfx11"], built={"gfx11": "gfx1100"})
    answer = system.detect("libbar0", "--marker", tmp_path / "marker.deb")
    assert answer["marker"].endswith("marker.deb libfoo0")


def test_the_output(tmp_path):
    system = System(tmp_path, "gfx1030")
    for name, message in (("marker", "ends in .deb"), ("missing/marker.deb", "cannot write")):
        with pytest.raises(UserError, match=message):
            system.detect("--marker", tmp_path / name)
    precious = system.write("out/precious", "kept")
    (tmp_path / "out/link.deb").symlink_to(precious)
    system.detect("--marker", tmp_path / "out/link.deb")
    assert precious.read_text() == "kept"
    assert sorted(path.name for path in precious.parent.iterdir()) == ["link.deb", "precious"]


def test_a_fixed_group_needs_no_gpu_but_must_exist(tmp_path):
    system, deb = System(tmp_path), tmp_path / "marker.deb"
    system.detect("--marker", deb, status=1, env={"AMDGPU_GROUP": "gfx12"})
    assert field(deb, "Description").startswith("limit AMD GPU code to gfx12\n")
    system.write("etc/amdgpu-group", "gfx9-cnda\n")
    with pytest.raises(UserError, match=r'amdgpu-group: .* did you mean "gfx9-cdna"'):
        system.detect("--marker", deb)


@pytest.mark.parametrize(
    ("cards", "setting", "kept"),
    [
        (["gfx1036", "gfx1100"], "gfx8", "gfx8 gfx11"),
        (["gfx1036"], "gfx90a", "gfx9-cdna gfx9 gfx10"),
        (["gfx1036", Card("7fff", 0, 0, kfd=False)], "gfx11", "gfx10 gfx11"),
        ([], "gfx9", "gfx9-gcn gfx9-cdna gfx9"),
    ],
)
def test_a_fixed_group_is_kept_beside_the_gpus_groups(tmp_path, cards, setting, kept):
    system, deb = System(tmp_path, *cards), tmp_path / "marker.deb"
    system.write("etc/amdgpu-group", f"{setting}\n")
    system.detect("--marker", deb, status=None)
    assert field(deb, "Description").startswith(f"limit AMD GPU code to {kept}\n")

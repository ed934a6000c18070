import json

import pytest

from tests.detect.system import invoke
from tests.support.cli import debgen
from tests.support.sysfs import Card, write_sysfs


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("list", "gfx1100\ngfx1036"),
        ("cmake", "gfx1100;gfx1036"),
        ("PyTorch", "gfx1100;gfx1036"),
        ("hipcc", "--offload-arch=gfx1100 --offload-arch=gfx1036"),
        ("spack", "amdgpu_target==gfx1100,gfx1036"),
    ],
)
def test_formats(tmp_path, form, expected):
    sysfs = write_sysfs(tmp_path, "gfx1036", "gfx1100", "gfx1100")
    assert invoke("targets", "--sysfs", sysfs, "--format", form).stdout == f"{expected}\n"


def test_the_table_and_json_hold_every_grouped_isa(archmap):
    expected = [[group.name, isa] for group in archmap.default_groups for isa in group.isas]
    assert [line.split()[:2] for line in invoke("targets").stdout.splitlines()[1:]] == expected
    entries = json.loads(invoke("targets", "--format", "json").stdout)["isas"]
    assert [[entry["group"], entry["isa"]] for entry in entries] == expected


def test_a_suite_limits_the_list_and_says_so():
    result = debgen("targets", "GFX9-cdna", "--suite", "unstable", "--format", "cmake")
    assert result.stdout == "gfx908;gfx90a;gfx942;gfx950\n"
    assert "gfx940 gfx941" in result.stderr


def test_named_gpus():
    result = invoke("targets", "--gpu", "MI250X,780M", "--format", "cmake")
    assert result.stdout == "gfx90a;gfx1103\n"


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        ("gfx90a:xnack+", "gfx90a:xnack+"),
        ("gfx90a:xnack+,gfx90a:xnack-,MI100", "gfx90a:xnack+;gfx90a:xnack-;gfx908"),
        ("gfx90a:xnack+,MI210", "gfx90a"),  # clang refuses the two together
    ],
)
def test_features_that_are_given_are_kept(gpus, expected):
    arguments = ("targets", "--gpu", gpus, "--suite", "trixie", "--format")
    assert invoke(*arguments, "cmake").stdout == f"{expected}\n"
    first = json.loads(invoke(*arguments, "json").stdout)["isas"][0]
    assert (first["isa"], first["target"]) == ("gfx90a", expected.split(";")[0])


def test_an_empty_or_incomplete_list_is_never_printed(tmp_path):
    assert debgen("targets", "gfx12", "--suite", "trixie", status=1).stdout == ""
    assert debgen("targets", "--sysfs", write_sysfs(tmp_path), status=1).stdout == ""
    write_sysfs(tmp_path, "gfx1030", Card("7fff", 0, 0, kfd=False))
    assert debgen("targets", "--sysfs", tmp_path, status=3).stdout == ""
    assert "ISA of group gfx10" in debgen("targets", "gfx1030", status=2).stderr

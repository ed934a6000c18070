import json

import pytest

from debgen.base.errors import UserError
from debgen.formats.target_id import Target
from debgen.gpus import archmap as module
from debgen.gpus.archmap import Fit
from tests.support.cli import debgen
from tests.support.sysfs import Card, write_sysfs

SMALL = """\
format: 1
groups:
  gfx10:
    isas: [gfx1030]
  gfx14:
    isas: [gfx1400]
isas:
  gfx1030:
    kind: discrete
    pci: [73bf]
  gfx1400:
    kind: discrete
    products: [Radeon RX 11000]
    pci: [7e00, 0750]
"""


@pytest.fixture(scope="module")
def archmap():
    return module.load()


def test_the_default_groups(archmap):
    names = [group.name for group in archmap.default_groups]
    assert names == ["gfx8", "gfx9-gcn", "gfx9-cdna", "gfx10", "gfx11", "gfx12"]
    owners = {isa: archmap.group_of(isa).name for isa in ("gfx90a", "gfx90c", "gfx9-4-generic")}
    assert owners == {"gfx90a": "gfx9-cdna", "gfx90c": "gfx9-gcn", "gfx9-4-generic": "gfx9-cdna"}
    assert archmap.group_of("gfx701") is None
    halves = archmap.group("gfx9-gcn").isas + archmap.group("gfx9-cdna").isas
    assert archmap.group("GFX9").isas == halves


def test_the_shipped_facts_do_not_contradict_each_other(archmap):
    isas = archmap.isas.values()
    for values in (
        [each.mach for each in (*isas, *archmap.generics.values()) if each.mach is not None],
        [version for isa in isas for version in isa.gc_versions],
    ):
        assert len(values) == len(set(values))
    for isa in isas:
        others = [isa.override, isa.revision_of, *archmap.members(isa.generic or isa.name)]
        for other in filter(None, others):
            assert archmap.group_of(other) == archmap.group_of(isa.name)


def test_target_ids(archmap):
    assert str(archmap.target(" GFX90A:xnack-:sramecc+ ")) == "gfx90a:sramecc+:xnack-"
    assert archmap.isas["gfx90a"].version == (9, 0, 10)
    assert archmap.isas["gfx1151"].version == (11, 5, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sm_80", "not a GPU target"),
        ("gfx90a:", "not a GPU target"),
        ("gfx90a:xnack", "not a GPU target"),
        ("gfx90a:xnack+:xnack-", "not a GPU target"),
        ("gfx1099", "unknown ISA"),
        ("gfx1030:xnack-", "has no xnack"),
    ],
)
def test_bad_target_ids(archmap, text, message):
    with pytest.raises(UserError, match=message):
        archmap.target(text)


@pytest.mark.parametrize(
    ("code", "gpu", "suite", "fit"),
    [
        ("gfx1030", "gfx1030", None, Fit.EXACT),
        ("gfx90a", "gfx90a:sramecc+:xnack+", None, Fit.EXACT),
        ("gfx90a:xnack-", "gfx90a", None, Fit.EXACT),
        ("gfx90a:xnack-", "gfx90a:xnack+", None, Fit.NO),
        ("gfx90a:xnack+", "gfx90a:xnack-", None, Fit.NO),
        ("gfx11-generic", "gfx1151", "sid", Fit.GENERIC),
        ("gfx11-generic", "gfx1152", "sid", Fit.NO),
        ("gfx11-generic", "gfx1153", "sid", Fit.NO),
        ("gfx11-generic", "gfx1152", None, Fit.GENERIC),
        ("gfx11-generic", "gfx1100", "trixie", Fit.NO),
        ("gfx11-generic", "gfx1170", None, Fit.NO),
        ("gfx9-generic", "gfx908", None, Fit.NO),
        ("gfx1030", "gfx1031", "trixie", Fit.FALLBACK),
        ("gfx1030", "gfx1031", "sid", Fit.NO),
        ("gfx1030", "gfx1031", "bookworm", Fit.NO),
        ("gfx900", "gfx906", "trixie", Fit.FALLBACK),
        ("gfx906", "gfx900", "trixie", Fit.NO),
        ("gfx900", "gfx904", "trixie", Fit.NO),
        ("gfx1100", "gfx1103", "trixie", Fit.NO),
    ],
)
def test_fit(archmap, code, gpu, suite, fit):
    assert archmap.fit(Target.parse(code), Target.parse(gpu), suite and archmap.suite(suite)) is fit


@pytest.mark.parametrize(
    ("name", "suite", "nearest_only"),
    [
        ("Unstable", "sid", False),
        ("forky", "sid", False),
        ("testing-proposed-updates", "sid", False),
        ("trixie-backports", "trixie", False),
        ("stable-security", "trixie", False),
        ("bookworm-backports-sloppy", "bookworm", False),
        ("rc-buggy", "experimental", False),
        ("noble-updates", "trixie", True),
        ("resolute", "experimental", True),
        ("ubuntu-devel", "experimental", True),
    ],
)
def test_the_names_of_suites(archmap, name, suite, nearest_only):
    assert archmap.suite(name).name == suite
    assert (f"nearest suite, {suite}" in (archmap.suite_notice(name) or "")) is nearest_only


@pytest.mark.parametrize(
    ("name", "remedy"), [("forki", 'did you mean "forky"'), ("jammy", r"trixie \(HIP 5.7\)")]
)
def test_an_unknown_suite(archmap, name, remedy):
    assert archmap.find_suite(name) is None
    with pytest.raises(UserError, match=remedy):
        archmap.suite(name)


def test_facts_that_other_sources_get_wrong(archmap):
    assert not archmap.isas["gfx803"].environment  # HIP does not read ROC_ENABLE_PRE_VEGA
    assert not archmap.isas["gfx1250"].integrated


@pytest.mark.parametrize(
    ("code", "gpu", "suite", "fit"),
    [
        ("gfx1030", "gfx1031", "sid", Fit.NEAR),
        ("gfx1030", "gfx1031", "trixie", Fit.FALLBACK),
        ("gfx1031", "gfx1030", "sid", Fit.NO),
        ("gfx900:xnack-", "gfx90c:xnack-", "sid", Fit.NEAR),
        ("gfx900:xnack-", "gfx90c:xnack+", "sid", Fit.NO),
        ("gfx900", "gfx906", "sid", Fit.NO),
        ("gfx1100", "gfx1103", "sid", Fit.NO),
    ],
)
def test_a_near_gpu(archmap, code, gpu, suite, fit):
    code, gpu = Target.parse(code), Target.parse(gpu)
    assert archmap.fit(code, gpu, archmap.suite(suite), near=True) is fit


def test_no_pair_goes_further_than_trixies_runtime(archmap):
    pairs = [(isa.near, isa.name) for isa in archmap.isas.values() if isa.near]
    assert len(pairs) == 12
    for neighbour, name in pairs:
        assert name in archmap.suite("trixie").fallbacks[neighbour]


def test_a_listed_library_says_how_it_was_checked(tmp_path):
    path = tmp_path / "map.yaml"
    path.write_text(SMALL + "libraries:\n  libfoo.so.0: {on-demand: It exports no kernel.}\n")
    assert module.load(path).library("libfoo.so.0") == module.Library(on_demand=True)
    assert module.load(path).library("libfoo.so.1") == module.Library()
    path.write_text(SMALL + "libraries:\n  libfoo.so.0: {on-demand: false}\n")
    with pytest.raises(UserError, match="how it was checked"):
        module.load(path)


def test_an_override_counts_only_when_asked_and_known(archmap):
    codes = [Target("gfx1030"), Target("gfx1100")]
    assert archmap.best_fit(codes, Target("gfx1031")) is Fit.NO
    assert archmap.best_fit(codes, Target("gfx1031"), override=True) is Fit.OVERRIDE
    assert archmap.best_fit(codes, Target("gfx1103"), override=True) is Fit.NO


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("format: 1", "format: 2", 1, "upgrade debgen"),
        ("format: 1\n", "", 1, '"format" is missing'),
        ("[gfx1400]", "[gfx1401]", 6, 'did you mean "gfx1400"'),
        ("[gfx1400]", "[gfx1400, gfx1030]", 6, "gfx1030 is in two groups"),
        ("[gfx1400]", "[]", 5, 'needs either "isas" or "joins"'),
        ("[gfx1400]", "gfx1400", 6, "must be a list"),
        ("gfx14:", "gfx10:", 5, "given twice, first on line 3"),
        ("gfx14:", "common:", 5, "reserved"),
        ("gfx14:", "gfx_14:", 5, "not a valid name"),
        ("7e00", "73BF", 11, "73bf is in both gfx1030 and gfx1400"),
        ("7e00", "0x7e00", 14, "four hex digits"),
        ("products:", "product:", 13, 'did you mean "products"'),
        ("products: [Radeon RX 11000]", "override: gfx900", 13, "unknown ISA"),
        ("products: [Radeon RX 11000]", "environment: [A=$(b)]", 13, "NAME=VALUE"),
        ("pci: [73bf]", "near: {isa: gfx1400, because: x}", 10, 'own "mach"'),
        ("pci: [73bf]", "mach: 0x36\n    near: {isa: gfx1400, because: x}", 11, "that of gfx1400"),
        ("    pci: [73bf]", "\tpci: [73bf]", 10, "tab"),
        ("0750]\n", "0750]\ntoo-old:\n  pci: [73bf]\n", 16, "in both gfx1030 and too-old"),
    ],
)
def test_errors_name_their_place(tmp_path, old, new, line, message):
    path = tmp_path / "map.yaml"
    path.write_text(SMALL.replace(old, new))
    with pytest.raises(UserError, match=message) as caught:
        module.load(path)
    assert str(caught.value).startswith(f"{path}:{line}: ")


def test_a_key_in_other_letter_case_is_named(tmp_path):
    (tmp_path / "map").write_text("Format: 1\n")
    with pytest.raises(UserError, match='map:1: unknown key "Format"; did you mean "format"'):
        module.load(tmp_path / "map")


def test_a_gc_version_names_one_isa(tmp_path):
    (tmp_path / "map.yaml").write_text(
        "format: 1\ngroups:\nisas:\n"
        "  gfx1030: {kind: discrete, gc: [10.3.0]}\n  gfx1031: {kind: discrete, gc: [10.3.0]}\n"
    )
    with pytest.raises(UserError, match=r":5: GC version 10\.3\.0 is in both gfx1030 and gfx1031"):
        module.load(tmp_path / "map.yaml")


def test_a_map_as_an_editor_saves_it(tmp_path):
    path = tmp_path / "map.yaml"
    path.write_bytes(SMALL.replace("\n", "\r\n").rstrip().encode("utf-8-sig"))
    assert module.load(path).isas["gfx1400"].pci_ids == ("7e00", "0750")  # not numbers


def test_a_new_isa_and_group_need_no_code(tmp_path):
    path = tmp_path / "map.yaml"
    path.write_text(SMALL)
    sysfs = write_sysfs(tmp_path / "sys", Card("7e00", 140000, 256))
    detect = ("detect", "libfoo0", "--root", tmp_path, "--json")
    debgen(*detect, "--sysfs", sysfs, status=3)
    for source in (("--sysfs", sysfs), ("--gpu", "rx 11000"), ("--from", "-")):
        result = debgen("--archmap", path, *detect, *source, input="03:00.0 0300: 1002:7e00\n")
        assert json.loads(result.stdout)["packages"] == ["libfoo0-gfx14"]
    assert debgen("targets", "gfx14", "--archmap", path, "--format", "list").stdout == "gfx1400\n"

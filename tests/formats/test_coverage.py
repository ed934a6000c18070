"""Whether a GPU has all that it needs, kernel files included."""

import pytest

from debgen.formats.scan import read_path
from debgen.formats.target_id import Target
from debgen.gpus.needs import coverage, requirements

from . import samples
from .samples import MAP, bundle, code_object

KERNELS = "lib/Kernels.so-000-{}.hsaco"
INDEX = "lib/TensileLibrary_lazy_{}.dat"
TUNED = "lib/TensileLibrary_Type_HH_{}.co"
GONE = None


def without_strtab(code):
    return code.replace(b"\0.strtab\0", b"\0.absent\0")


def answers(tmp_path, changes, *gpus, suite=None):
    """The answers for a Tensile directory with these changes."""
    files = {**samples.tensile("lib"), **changes}
    files |= {path.replace(".co", ".dat"): b"x" for path in changes if "_Type_" in path}
    (tmp_path / "a.deb").write_bytes(samples.deb({p: d for p, d in files.items() if d is not GONE}))
    suite = suite and MAP.suite(suite)
    units = requirements.units(MAP, read_path(tmp_path / "a.deb", MAP).members, suite)
    return [coverage.answer(MAP, units, Target.parse(gpu), suite) for gpu in gpus]


@pytest.mark.parametrize(
    ("path", "data", "cause"),
    [
        (KERNELS, b"", "gfx1030.hsaco: it is empty"),
        (KERNELS, code_object("gfx1010"), "it is named for gfx1030, but holds gfx1010"),
        (KERNELS, without_strtab(code_object("gfx1030")), "it has no .strtab section"),
        (KERNELS, code_object("gfx1030")[:9000], "the ELF section table ends at byte"),
        (KERNELS, b"version https://git-lfs.github.com/spec/v1", "it is not a code object"),
        (KERNELS, ("symlink", "Kernels.so-000-gfx1010.hsaco"), "but holds gfx1010"),
        (KERNELS, ("hardlink", KERNELS.format("gfx900")), "but holds gfx900"),
        (KERNELS, GONE, "Kernels.so-000-gfx1030.hsaco: it is missing"),
        (INDEX, GONE, "TensileLibrary_lazy_gfx1030.dat: it is missing"),
        (INDEX, b"", "lazy_gfx1030.dat: it is empty"),
        (TUNED, b"", "Type_HH_gfx1030.co: it is empty"),
        (TUNED, bundle(["gfx906"]), "but holds gfx906"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_bad_file_costs_its_own_gpu_alone(tmp_path, path, data, cause):
    hurt, other = answers(tmp_path, {path.format("gfx1030"): data}, "gfx1030", "gfx1100")
    (gap,) = hurt.gaps
    assert not hurt.fit and (gap.path, gap.missing) == ("lib/", 1) and cause in gap.cause
    assert other.fit


def test_tuned_kernels_do_not_replace_the_source_kernels(tmp_path):
    changes = {KERNELS.format("gfx1030"): GONE, TUNED.format("gfx1030"): code_object("gfx1030")}
    (found,) = answers(tmp_path, changes, "gfx1030")
    assert found.gaps[0].cause == "Kernels.so-000-gfx1030.hsaco: it is missing"


def test_lazily_loaded_files_need_an_index_though_no_isa_has_one(tmp_path):
    changes = {INDEX.format(target.partition(":")[0]): GONE for target in samples.FAT}
    assert answers(tmp_path, changes, "gfx1030")[0].fit
    changes[TUNED.format("gfx1030")] = code_object("gfx1030")
    assert (
        "lazy_gfx1030.dat: it is missing" in answers(tmp_path, changes, "gfx1030")[0].gaps[0].cause
    )
    assert answers(tmp_path, {**changes, "lib/TensileLibrary.dat": b"all"}, "gfx1030")[0].fit


@pytest.mark.parametrize(
    "data", [GONE, b"", code_object("gfx90a:xnack+")], ids=["gone", "empty", "misnamed"]
)
def test_only_xnack_plus_files_are_left(tmp_path, data):
    """The tuned kernels load under either setting, which must not hide the gap."""
    changes = {KERNELS.format("gfx90a-xnack-"): data, TUNED.format("gfx90a"): code_object("gfx90a")}
    either, off, on = answers(tmp_path, changes, "gfx90a", "gfx90a:xnack-", "gfx90a:xnack+")
    assert either.fit and either.needs_xnack and either.advice == ("only with HSA_XNACK=1",)
    assert not off.fit and on.fit and not on.needs_xnack


def test_the_code_in_a_file_narrows_its_name(tmp_path):
    (found,) = answers(tmp_path, {KERNELS.format("gfx906"): code_object("gfx906:xnack+")}, "gfx906")
    assert found.needs_xnack


def test_generic_code_counts_where_the_runtime_loads_it(tmp_path):
    changes = {KERNELS.format("gfx1100"): code_object("gfx11-generic")}
    assert answers(tmp_path, changes, "gfx1100", suite="sid")[0].fit
    assert not answers(tmp_path, changes, "gfx1100", suite="trixie")[0].fit


def test_tuning_databases_are_not_needed(tmp_path):
    assert answers(tmp_path, {"db/gfx1030_36.db": b"", "db/gfx906_60.db": b"x"}, "gfx1030")[0].fit


def test_a_bundle_entry_without_strtab_does_not_count(tmp_path):
    entry = "hipv4-amdgcn-amd-amdhsa--gfx1030", without_strtab(code_object("gfx1030"))
    (found,) = answers(tmp_path, {"lib/all.co": samples.raw_bundle([entry])}, "gfx1030")
    assert [(gap.path, ".strtab" in gap.cause) for gap in found.gaps] == [("lib/all.co", True)]

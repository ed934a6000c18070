"""detect and run beside what is really in the archive and on disk: applications, cuts and packs."""

import pytest

from debgen.formats.target_id import parse_targets
from debgen.machine import setuprecord
from debgen.packs import manifest
from tests.detect.system import DEBIAN, TRIPLET, System, invoke
from tests.doctor.image import LOADER
from tests.formats import samples, split

LIBRARY = f"usr/lib/{TRIPLET}/libfoo.so.0"
FIELD = f"X-ROCm-GPU-Architecture: {DEBIAN}"
PACKS = {"gfx10": "gfx1030", "gfx11": "gfx1100"}


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return samples.Linker(tmp_path_factory.mktemp("linked"))


@pytest.fixture(scope="module")
def cut_for_gfx1030(linker):
    return {LIBRARY: linker.link([samples.bundle(["gfx1030"])]).read_bytes()}


@pytest.fixture(scope="module")
def packs(linker, tmp_path_factory):
    bundles = [samples.bundle(list(PACKS.values()))]
    return split.split(linker, tmp_path_factory.mktemp("split"), bundles)


def screen(system, *arguments, status=0):
    return invoke("detect", *system.options, *arguments, status=status).stdout


def offer_application(system):
    """Shaped like Debian's llama.cpp: only a Suggests leads to the GPU code."""
    system.offer({"chat": None}, "Depends: libcore0 | libother0")
    system.offer({"libcore0": None}, "Suggests: libcore0-cuda, libcore0-hip, libfar0")
    system.offer({"libcore0-hip": DEBIAN}, "Depends: libwrap0", "Installed-Size: 2048")
    system.offer({"libwrap0": None}, "Depends: libblas0", "Recommends: libsolve0")
    system.offer({"libsolve0": "gfx906", "libfar0": DEBIAN, "libother0": DEBIAN})


def test_an_application_stands_for_its_libraries(tmp_path):
    system = System(tmp_path, "gfx1100")
    offer_application(system)
    system.offer({"libblas0": DEBIAN}, "Installed-Size: 1024000")
    answer = system.detect("chat")
    assert answer["install"] == answer["packages"] == ["chat", "libcore0-hip"]
    assert screen(system, "-q", "chat").split() == ["chat", "libcore0-hip"]
    assert [(each["package"], each["size"]) for each in answer["libraries"]] == [
        ("libcore0-hip", 2 << 20), ("libblas0", 1000 << 20), ("libsolve0", None),
    ]  # fmt: skip
    assert "libsolve0, which chat recommends, has no code for gfx1100" in answer["text"]
    assert "comes with libcore0-hip (2.0 MiB) and libblas0 (1,000 MiB)" in answer["text"]
    assert "`sudo debgen setup` shrinks" in answer["text"]


def test_an_installed_application_is_not_offered_again(tmp_path):
    system = System(tmp_path, "gfx1100")
    offer_application(system)
    system.offer({"libblas0": DEBIAN})
    system.record("chat")
    assert "Install: sudo apt install libcore0-hip\n" in screen(system, "chat")


def test_no_saving_is_promised_of_a_package_that_may_have_no_gpu_code(tmp_path):
    system = System(tmp_path, "gfx1100")
    system.offer({"editor": None, "viewer": None, "librocfft0": None})
    text = system.detect("editor", "viewer")["text"]
    assert "whether editor and viewer have code" in text and "debgen setup" not in text
    assert "debgen setup" in system.detect("librocfft0")["text"]


def test_an_applications_split_library_is_named_by_its_group_package(tmp_path):
    system = System(tmp_path, "gfx1100")
    offer_application(system)
    system.offer_split("libblas0")
    assert system.detect("chat")["install"] == ["chat", "libcore0-hip", "libblas0-gfx11"]


def test_a_library_is_of_no_use_if_one_that_it_needs_has_no_code(tmp_path):
    system = System(tmp_path, "gfx1201")
    system.offer({"libsolve0": "gfx12-generic"}, "Depends: libblas0")
    system.offer({"libblas0": DEBIAN})
    answer = system.detect("libsolve0", status=1)
    assert answer["install"] == []
    assert "libblas0, which libsolve0 needs, has no code for gfx1201" in answer["text"]


@pytest.mark.parametrize("name", ["chat", "libfoo0", "libfoo0-slim"])
def test_a_name_that_apt_lacks_is_never_offered(tmp_path, name):
    system = System(tmp_path, "gfx1100")
    system.offer({"libbar0": DEBIAN})
    assert system.detect(name)["install"] == []
    assert "Install:" not in screen(system, name)


@pytest.mark.parametrize("asked", [["libfoo0"], ["libfoo0-slim"], []])
def test_a_package_that_an_earlier_slim_made_stays(tmp_path, cut_for_gfx1030, asked):
    system = System(tmp_path, "gfx1030")
    system.offer({"libfoo0": DEBIAN})
    fields = ("Provides: libfoo0 (= 1)", "Conflicts: libfoo0", "Depends: libamdhip64-6")
    system.unpack("libfoo0-slim", cut_for_gfx1030, *fields)
    output = screen(system, *asked)
    assert "apt install" not in output and "slim-gfx" not in output
    assert "libfoo0-slim: works on" in output
    assert screen(system, "-q", *asked) == "libfoo0-slim\n"


def set_up(system, ignored=()):
    slimmed = setuprecord.SlimmedPackage("1", ("gfx1030",), ("gfx1100",))
    settings = setuprecord.SetupSettings(gpus=("gfx1030",), ignored=ignored)
    setuprecord.write(setuprecord.SetupRecord(settings, {"libfoo0": slimmed}), str(system.root))


@pytest.mark.parametrize("fields", [[FIELD], ["Depends: libamdhip64-6"]])
@pytest.mark.parametrize(
    ("ignored", "fix"), [((), "sudo debgen setup"), (("gfx1100",), "sudo debgen setup --detected")]
)
def test_after_a_swap_on_a_machine_that_is_set_up(tmp_path, cut_for_gfx1030, fields, ignored, fix):
    system = System(tmp_path, "gfx1100")
    system.unpack("libfoo0", cut_for_gfx1030, *fields)
    set_up(system, ignored)
    output = screen(system, "libfoo0")
    assert f"To fix that, run `{fix}`." in output
    assert "No package fits" not in output and "libfoo0 has code" not in output


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"gpus": ("gfx1030",)}, "`sudo debgen setup --gpu gfx1030,gfx906` shrinks"),
        ({"all_gpus": True}, "This machine is set up to shrink"),
    ],
)
def test_the_advice_for_a_named_gpu_drops_none_that_setup_keeps(tmp_path, settings, advice):
    system = System(tmp_path)
    system.offer({"libfoo0": DEBIAN})
    record = setuprecord.SetupRecord(setuprecord.SetupSettings(**settings), {})
    setuprecord.write(record, str(system.root))
    assert advice in invoke("detect", "libfoo0", "--root", system.root, "--gpu", "gfx906").stdout


def test_the_installed_files_outrank_the_declaration(tmp_path, cut_for_gfx1030):
    system = System(tmp_path, "gfx1100")
    system.unpack("libfoo0", cut_for_gfx1030, FIELD)
    text = system.detect("libfoo0")["text"]
    assert "libfoo0: fails on" in text and "`sudo apt install --reinstall libfoo0`" in text
    assert "libfoo0 has code" not in text


def test_a_library_that_declares_nothing_and_was_never_built_for_the_gpu(tmp_path, cut_for_gfx1030):
    system = System(tmp_path, "gfx1103", suite="trixie")
    system.unpack("librocfft0", cut_for_gfx1030, "Depends: libamdhip64-5")
    assert "No package fits" in screen(system, status=1)


def test_run_goes_by_the_installed_files(tmp_path, linker):
    def exports(name, isas):
        system = System(tmp_path / name, "gfx1031")
        system.unpack("libfoo0", {LIBRARY: linker.link([samples.bundle(isas)]).read_bytes()}, FIELD)
        return invoke("run", *system.options, "--print").stdout

    assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in exports("neighbour", ["gfx1030"])
    assert "HSA_OVERRIDE_GFX_VERSION" not in exports("own", ["gfx1030", "gfx1031"])


def test_run_sets_no_override_that_would_mend_nothing(tmp_path, linker):
    """It would break the library that has the GPU's own code."""
    system = System(tmp_path, "gfx1031")
    for name, isa in ("own", "gfx1031"), ("other", "gfx1100"):
        code = linker.link([samples.bundle([isa])]).read_bytes()
        system.unpack(f"lib{name}0", {LIBRARY.replace("foo", name): code}, "Depends: libamdhip64-6")
    assert "HSA_OVERRIDE_GFX_VERSION" not in invoke("run", *system.options, "--print").stdout


def test_a_group_that_the_marker_rules_out_is_left_to_setup(tmp_path):
    system = System(tmp_path, "gfx1100")
    system.offer_split("libfoo0")
    system.install("libfoo0", ["gfx10"])
    system.record("amdgpu-local", "Conflicts: amdgpu-code-gfx8, amdgpu-code-gfx11")
    output = screen(system)
    assert ("apt install" in output, "`sudo debgen setup`" in output) == (False, True)


def install_packs(system, packs, *groups, in_common=""):
    """As the add-on builds them, and with apt knowing every group."""

    def files(package):
        paths = (path for path in (packs / package).rglob("*") if path.is_file())
        return {str(path.relative_to(packs / package)): path.read_bytes() for path in paths}

    built = {group: parse_targets([isa]) for group, isa in PACKS.items() if isa != in_common}
    facts = manifest.packs_files("libfoo0", TRIPLET, built, parse_targets([in_common]))
    common = files("libfoo0-common") | {path: text.encode() for path, text in facts.items()}
    if in_common:
        common |= files(next(f"libfoo0-{g}" for g, isa in PACKS.items() if isa == in_common))
    needs = "Depends: libamdgpu-packs1"
    system.unpack("libfoo0-common", common, needs)
    system.unpack("libamdgpu-packs1", LOADER)
    system.offer({"libfoo0-common": in_common}, needs, "Installed-Size: 1024")
    system.offer({f"libfoo0-{group}": PACKS[group] for group in built}, "Installed-Size: 2048")
    system.offer({"libfoo0": " ".join(PACKS.values())})
    for group in groups:
        provides = f"Provides: amdgpu-code-{group}"
        system.unpack(f"libfoo0-{group}", files(f"libfoo0-{group}"), provides)


def test_packs_of_two_groups_work_together(tmp_path, packs):
    system = System(tmp_path, "gfx1030", "gfx1100")
    install_packs(system, packs, "gfx10", "gfx11")
    works = [line for line in system.detect()["advice"] if line.startswith("libfoo0: works on")]
    assert len(works) == 2 and "To fix" not in screen(system)
    result = invoke("run", *system.options, "--print", "--gpu", "0,1")
    assert (result.stdout, result.stderr) == ("export ROCR_VISIBLE_DEVICES=0,1\n", "")


def test_a_group_of_packs_that_is_not_installed(tmp_path, packs):
    system = System(tmp_path, "gfx1030", "gfx1100")
    install_packs(system, packs, "gfx10")
    output = screen(system)
    assert "Install: sudo apt install libfoo0-gfx11\n" in output
    assert "libfoo0: fails on" in output


def test_a_lost_pack_is_named(tmp_path, packs):
    system = System(tmp_path, "gfx1030")
    install_packs(system, packs, "gfx10")
    (system.root / split.PACKS / "gfx1030.pack").unlink()
    assert "`sudo apt install --reinstall libfoo0-gfx10`" in system.detect()["text"]


def test_an_isa_whose_packs_are_in_common(tmp_path, packs):
    system = System(tmp_path, "gfx1100")
    install_packs(system, packs, "gfx10", in_common="gfx1100")
    assert system.detect()["install"] == screen(system, "-q").split() == ["libfoo0"]
    assert invoke("run", *system.options, "--print").stderr == ""
    assert system.detect("--marker", tmp_path / "marker.deb")["marker"].endswith(" libfoo0")

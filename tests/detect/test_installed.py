"""detect and run beside what is really in the archive and on disk: applications, cuts and packs."""

import pytest

from debgen.base.wording import MISSING_CODE_SYMPTOM
from debgen.formats.target_id import parse_targets
from debgen.machine import setuprecord
from debgen.packs import manifest
from tests.detect.system import DEBIAN, TRIPLET, System, invoke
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
    assert "libblas0 (1,000 MiB), only the unsplit package" in answer["text"]
    assert "`sudo debgen setup` keeps only this machine's" in answer["text"]
    assert "gfx11 " not in screen(system, "chat").replace("\n", " ").partition("Package")[2]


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
    assert MISSING_CODE_SYMPTOM in answer["advice"]


@pytest.mark.parametrize("name", ["chat", "libfoo0", "libfoo0-slim"])
def test_a_name_that_apt_lacks_is_never_offered(tmp_path, name):
    system = System(tmp_path, "gfx1100")
    system.offer({"libbar0": DEBIAN})
    assert system.detect(name)["install"] == []
    assert f"{name}-gfx11" not in screen(system, name)
    # --quiet does not ask apt about a library.
    assert screen(system, "-q", name) == ("libfoo0-gfx11\n" if name == "libfoo0" else "")


@pytest.mark.parametrize("asked", [["libfoo0"], ["libfoo0-slim"], []])
@pytest.mark.parametrize(("card", "status"), [("gfx1030", 0), ("gfx1100", 1)])
def test_a_slim_package_stays(tmp_path, cut_for_gfx1030, asked, card, status):
    system = System(tmp_path, card)
    system.offer({"libfoo0": DEBIAN})
    system.unpack("libfoo0-slim", cut_for_gfx1030, "Provides: libfoo0 (= 1)", "Conflicts: libfoo0")
    output = screen(system, *asked, status=status)
    assert "apt install" not in output
    assert "slim-gfx" not in output
    assert ("libfoo0-slim has code for gfx1030" in output) == (status == 0)
    assert ("The installed libfoo0-slim lacks code for gfx1100" in output) == (status == 1)
    assert system.detect(*asked, status=status)["install"] == []


def set_up(system, ignored=()):
    slimmed = setuprecord.SlimmedPackage("1", ("gfx1030",), ("gfx1100",), False, 1, {}, ())
    settings = setuprecord.SetupSettings(gpus=("gfx1030",), ignored=ignored)
    setuprecord.write(setuprecord.SetupRecord(settings, {"libfoo0": slimmed}), str(system.root))


@pytest.mark.parametrize(
    ("version", "by_setup", "status", "remedy"),
    [
        (1, False, 1, "Its files were cut or damaged: `sudo apt install --reinstall libfoo0`"),
        (1, True, 1, "`sudo debgen setup` brings it back"),
        (2, False, 0, "Version 2 has it"),
    ],
)
def test_the_installed_files_outrank_the_declaration(
    tmp_path, cut_for_gfx1030, version, by_setup, status, remedy
):
    system = System(tmp_path, "gfx1100")
    system.unpack("libfoo0", cut_for_gfx1030, FIELD)
    if version > 1:
        system.offer({"libfoo0": DEBIAN}, version=version)
    if by_setup:
        set_up(system)
    text = system.detect(status=status)["text"]
    assert f"lacks code for gfx1100 (/{LIBRARY}: has code only for gfx1030). {remedy}" in text
    assert "libfoo0 has code" not in text


def test_what_setup_has_slimmed(tmp_path, cut_for_gfx1030):
    system = System(tmp_path, "gfx1030", "gfx1100")
    system.unpack("libfoo0", cut_for_gfx1030, FIELD)
    set_up(system, ignored=("gfx1100",))
    answer = system.detect("libfoo0")
    assert answer["install"] == []
    assert "`sudo debgen setup --detected` brings it back" in answer["text"]
    assert "Slimmed already: libfoo0 (" in answer["text"]
    named = invoke("detect", "--root", system.root, "--gpu", "gfx906", status=1).stdout
    assert "`sudo debgen setup --gpu gfx1030,gfx906` brings it back" in named


def test_a_package_that_dpkg_has_put_back_is_not_called_slim(tmp_path, cut_for_gfx1030):
    system = System(tmp_path, "gfx1030")
    system.unpack("libfoo0", cut_for_gfx1030, FIELD)
    slimmed = setuprecord.SlimmedPackage("1", ("gfx1030",), (), False, 1, {LIBRARY: 1}, ())
    settings = setuprecord.SetupSettings(gpus=("gfx1030",))
    setuprecord.write(setuprecord.SetupRecord(settings, {"libfoo0": slimmed}), system.root)
    text = system.detect("libfoo0")["text"]
    assert "Slimmed already" not in text and "`sudo debgen setup` keeps only" in text


def test_a_damaged_file_has_no_code(tmp_path, cut_for_gfx1030):
    system = System(tmp_path, "gfx1030")
    system.unpack("libfoo0", {LIBRARY: cut_for_gfx1030[LIBRARY][:5000]}, FIELD)
    assert f"lacks code for gfx1030 (/{LIBRARY}: " in system.detect(status=1)["text"]


def test_a_group_that_the_marker_rules_out_is_left_to_setup(tmp_path):
    system = System(tmp_path, "gfx1100")
    system.offer_split("libfoo0")
    system.install("libfoo0", ["gfx10"])
    system.record("amdgpu-local", "Conflicts: amdgpu-code-gfx8, amdgpu-code-gfx11")
    output = screen(system)
    assert ("apt install" in output, "`sudo debgen setup` renews it" in output) == (False, True)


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
    system.offer({"libfoo0-common": in_common}, needs, "Installed-Size: 1024")
    system.offer({f"libfoo0-{group}": PACKS[group] for group in built}, "Installed-Size: 2048")
    system.offer({"libfoo0": " ".join(PACKS.values())})
    for group in groups:
        system.unpack(f"libfoo0-{group}", files(f"libfoo0-{group}"))


def test_packs_of_two_groups_work_together(tmp_path, packs):
    system = System(tmp_path, "gfx1030", "gfx1100")
    install_packs(system, packs, "gfx10", "gfx11")
    assert system.detect()["advice"] == [
        "libfoo0-gfx11 has code for gfx1100.",
        "libfoo0-gfx10 has code for gfx1030.",
        "These GPUs are in different groups, and work together with both groups installed.",
        "libfoo0 takes 5.0 MiB for these GPUs, 5.0 MiB for all.",
    ]
    result = invoke("run", *system.options, "--print", "--gpu", "0,1")
    assert (result.stdout, result.stderr) == ("export ROCR_VISIBLE_DEVICES=0,1\n", "")


def test_a_group_of_packs_that_is_not_installed(tmp_path, packs):
    system = System(tmp_path, "gfx1030", "gfx1100")
    install_packs(system, packs, "gfx10")
    output = screen(system)
    assert "Install: sudo apt install libfoo0-gfx11\n" in output
    assert "libfoo0-gfx11 is not installed, so a program stops" in output
    assert "active" not in output


def test_an_integrated_gpu_without_its_pack_takes_no_card_down(tmp_path, packs):
    system = System(tmp_path, "gfx1036", "gfx1100", suite="trixie")
    install_packs(system, packs, "gfx11")
    text = system.detect()["text"]
    assert ("works beside" in text, "HIP fails" in text) == (True, False)
    system = System(tmp_path / "both", "gfx1036", "gfx1100", suite="trixie")
    install_packs(system, packs, "gfx10", "gfx11")
    assert "ROCR_VISIBLE_DEVICES" not in system.detect()["text"]


def test_a_lost_pack_is_named(tmp_path, packs):
    system = System(tmp_path, "gfx1030")
    install_packs(system, packs, "gfx10")
    (system.root / split.PACKS / "gfx1030.pack").unlink()
    assert "its pack for gfx1030 is not here" in system.detect()["text"]


def test_an_isa_whose_packs_are_in_common(tmp_path, packs):
    system = System(tmp_path, "gfx1100")
    install_packs(system, packs, "gfx10", in_common="gfx1100")
    assert system.detect()["install"] == screen(system, "-q").split() == ["libfoo0"]
    assert invoke("run", *system.options, "--print").stderr == ""
    assert system.detect("--marker", tmp_path / "marker.deb")["marker"].endswith(" libfoo0")

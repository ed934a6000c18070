"""The ELF surgery, judged by the host's own linkers, dynamic linker, unwinder and ELF tools."""

import shutil
import subprocess

import pytest

from debgen.formats.elf import Elf
from debgen.formats.region import Region
from debgen.packs import cutter, interface
from tests.formats.samples import FAT, MAP, bundle
from tests.loader.sample import real_code
from tests.support.needs import need_tools

from .support import packs_in

BUNDLES = [bundle(), bundle(FAT[:3], salt=1)]
LINKERS = {
    "GNU ld": "-fuse-ld=bfd",
    "GNU ld, one text segment": "-fuse-ld=bfd -Wl,-z,noseparate-code,-z,max-page-size=65536",
    "GNU ld, .dynamic full": "-fuse-ld=bfd -rdynamic -Wl,--spare-dynamic-tags=0,-z,nocombreloc",
    "gold": "-fuse-ld=gold",
    "lld": "-fuse-ld=lld",
    "lld, packed relocations": "-fuse-ld=lld -Wl,--pack-dyn-relocs=relr,-z,now",
    "mold": "-fuse-ld=mold",
}
SET_RPATH = f"patchelf --set-rpath /{'x' * 200} $FILE"
TOOLS = (
    "strip $FILE", "llvm-strip $FILE", "eu-strip $FILE", "llvm-objcopy $FILE",
    "objcopy --only-keep-debug $FILE debug; objcopy --add-gnu-debuglink=debug $FILE",
    SET_RPATH, "patchelf --add-needed libm.so.6 $FILE",
    f"strip $FILE; {SET_RPATH}", f"{SET_RPATH}; strip $FILE",
)  # fmt: skip


def cut(file, settings=None, **options):
    home = cutter.PackDestination("libfoo0", file.parent, None)
    settings = settings or cutter.Settings()
    return cutter.cut_file(file.parent, file.name, lambda _: home, MAP, settings, **options)


def after(script, file):
    """A copy of the file that has been through these commands, or None if they fail."""
    copy = shutil.copy(file, file.with_name("changed"))
    command = ["env", f"FILE={copy}", "sh", "-ec", script]
    failed = subprocess.run(command, cwd=file.parent, capture_output=True, check=False).returncode
    return None if failed else copy


def code_loaded(toolchain, file, kind):
    run = toolchain.run(file.parent, file.name, program=kind != "-shared")
    return real_code(run.bundles) if (run.returncode, run.stderr) == (0, "") else None


@pytest.mark.parametrize("kind", ["-shared", "-pie", "-no-pie"])
@pytest.mark.parametrize("linker", LINKERS)
def test_a_cut_file_survives_what_the_fat_one_does(tmp_path, toolchain, linker, kind):
    need_tools("ld.gold", "ld.lld", "mold", "patchelf", "llvm-strip", "eu-strip")
    fat = toolchain.link(tmp_path / "fat", BUNDLES, f"{kind} {LINKERS[linker]}")
    expected = code_loaded(toolchain, fat, kind)
    file = shutil.copy(fat, tmp_path / "cut")
    assert cut(file) and code_loaded(toolchain, file, kind) == expected != []
    assert subprocess.run(["readelf", "-aW", file], capture_output=True, check=True).stderr == b""

    def survives(script, source):
        changed = after(script, source)
        return changed and code_loaded(toolchain, changed, kind) == expected

    fatal = [script for script in TOOLS if not survives(script, file)]
    # Some pairs of tools break any file. Each tool alone must work.
    assert [script for script in fatal if "; strip" not in script or survives(script, fat)] == []


@pytest.mark.parametrize("kind", ["-shared", "-pie"])
@pytest.mark.parametrize("linker", ["GNU ld", "lld"])
def test_what_patchelf_has_changed_can_be_cut(tmp_path, toolchain, linker, kind):
    """Wheels have been through it."""
    need_tools("ld.lld", "patchelf")
    fat = toolchain.link(tmp_path / "fat", BUNDLES, f"{kind} {LINKERS[linker]}")
    file = after(SET_RPATH, fat)
    assert cut(file)
    assert code_loaded(toolchain, file, kind) == code_loaded(toolchain, fat, kind) != []


def test_a_file_without_gpu_code_survives_too(tmp_path, toolchain):
    """As hipBLASLt, which has only its imports renamed. patchelf then empties the annex."""
    need_tools("patchelf")
    (tmp_path / "plain.c").write_text(
        "int glob(), puts(), (*search)() = glob;\n"
        '__attribute__((constructor)) void start() { puts("a=1"); }\n'
    )
    file = tmp_path / "plain.so"
    subprocess.run(
        ["cc", "-w", "-shared", "-fPIC", "plain.c", "-o", file], cwd=tmp_path, check=True
    )
    assert cut(file, more_imports={"glob": "amdgpu_packs_glob"})
    for script in ("true", *TOOLS):
        assert code_loaded(toolchain, after(script, file), "-shared") == [{"a": "1"}], script


@pytest.mark.parametrize("between", ["true", "strip $FILE", SET_RPATH])
def test_packs_can_be_dropped_again_and_again(tmp_path, toolchain, between):
    need_tools("ld.lld", "patchelf")
    fat = toolchain.link(tmp_path / "fat", [bundle()], "-shared -fuse-ld=lld")
    (expected,) = code_loaded(toolchain, fat, "-shared")
    cut(fat)
    file = after(between, fat)
    headers = len(Elf(Region.of(file.read_bytes())).segments)
    for count in range(len(FAT) - 1, 0, -1):
        size = file.stat().st_size
        cut(file, keep=lambda targets, count=count: list(targets)[:count])
        assert len(packs_in(file)) == count and file.stat().st_size < size - 16000
        assert code_loaded(toolchain, file, "-shared") == [{t: expected[t] for t in packs_in(file)}]
    assert len(Elf(Region.of(file.read_bytes())).segments) == headers


@pytest.mark.parametrize(
    ("flags", "rpath", "runpath"),
    [
        ("", ["$ORIGIN/here"], []),
        ("-fuse-ld=lld", ["$ORIGIN/here"], []),
        ("-Wl,--disable-new-dtags,-rpath,/a:/b", ["/a", "/b", "$ORIGIN/here"], []),
        ("-Wl,--enable-new-dtags,-rpath,/a", [], ["/a", "$ORIGIN/here"]),
        # An empty element would stand for the working directory.
        ("-Wl,--enable-new-dtags,-rpath=", [], ["$ORIGIN/here"]),
    ],
)
def test_the_search_path_grows_and_keeps_its_kind(tmp_path, toolchain, flags, rpath, runpath):
    need_tools("ld.lld")
    file = toolchain.link(tmp_path / "lib.so", BUNDLES, f"-shared {flags}")
    expected = code_loaded(toolchain, file, "-shared")
    (tmp_path / "here").mkdir()
    shutil.copy(toolchain.directory / interface.LOADER_SONAME, tmp_path / "here/libown.so")
    redirection = interface.REDIRECTION._replace(library="libown.so", search_path="$ORIGIN/here")
    cut(file, cutter.Settings(redirection=redirection))
    facts = Elf(Region.of(file.read_bytes())).facts()
    assert (list(facts.rpath), list(facts.runpath)) == (rpath, runpath)
    assert code_loaded(toolchain, file, "-shared") == expected


@pytest.mark.parametrize(
    ("extra", "flags", "message"),
    [
        (".data\n.quad bundle1 + 64", "", "something other than a wrapper"),
        (".data\n.balign 8\n.quad bundle1", "-z pack-relative-relocs", "other than a wrapper"),
        ("inner = bundle0 + 99", "", "a symbol points into a bundle"),
        ('.section .hip_fatbin\n.incbin "0.bin"', "", "do not match one another"),
        (".section .hip_fatbin\n.fill 40, 1, 7", "", "no offload bundle starts"),
    ],
)
def test_a_layout_that_is_not_understood_stays_whole(tmp_path, toolchain, extra, flags, message):
    file = toolchain.link(tmp_path / "lib.so", BUNDLES, f"-shared {flags}", extra=extra)
    before = file.read_bytes()
    with pytest.raises(cutter.Uncuttable, match=message):
        cut(file)
    assert file.read_bytes() == before

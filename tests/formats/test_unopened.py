"""`inspect` never says "no AMD GPU code" of what it did not look into."""

import gzip
import json
import lzma
import subprocess

import pytest
import zstandard

from tests.support.cli import debgen

from . import samples
from .samples import bundle

TAR = samples.tar({"lib/k.co": bundle()})


@pytest.mark.parametrize(
    ("name", "data", "kind"),
    [
        ("pkg-rocrand-6.4.tar.zst", zstandard.compress(TAR), "tar archive"),
        ("layer", TAR, "tar archive"),
        ("k.hsaco.gz", gzip.compress(bundle()), "compressed file"),
        ("libfoo.so.xz", lzma.compress(b"\x7fELF"), "compressed file"),
        ("inner.whl", samples.wheel({}), "package"),
        ("a.conda", samples.wheel({}), "zip archive"),
        ("a.rpm", b"\xed\xab\xee\xdb" + bytes(92), "RPM package"),
        ("blas.kpack", b"KPAK" + bytes(12), "kpack archive"),
        ("rocblas.dll", b"MZx\0" + bytes(60), "Windows file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_containers_say_what_they_hide(tmp_path, name, data, kind):
    """A .conda file is a zip of such tar.zst files."""
    (tmp_path / "a.conda").write_bytes(samples.wheel({name: data}))
    (tmp_path / "a.deb").write_bytes(samples.deb({name: data}))
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree" / name).write_bytes(data)
    text = debgen("inspect", tmp_path / "a.conda").stdout
    assert f"no AMD GPU code seen, 1 {kind} not opened\n" in text and f"  {name}: {kind}," in text
    text = debgen("inspect", tmp_path / "a.conda", "--gpu=gfx1030", status=1).stdout
    assert "the rest cannot be judged" in text and f"  {name}: {kind}," in text
    found = json.loads(debgen("inspect", "--json", tmp_path / "a.deb", tmp_path / "tree").stdout)
    assert [each["unopened"] for each in found["inputs"]] == [[{"path": name, "kind": kind}]] * 2
    assert found["recommendation"]["reason"] == "no AMD GPU code was seen, with 2 files not opened"


def test_a_lone_archive_is_to_be_unpacked(tmp_path):
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(TAR))
    message = debgen("inspect", tmp_path / "a.tar.gz", status=2).stderr
    assert "debgen reads no tar archive; unpack it" in message


def test_a_kpacked_library(tmp_path, linker):
    path = linker.link([bytes(8192)], extra='.section .rocm_kpack_ref,"a"\n.ascii "blas.kpack"')
    assert "no AMD GPU code seen, 1 kpack'ed file not opened" in debgen("inspect", path).stdout


def test_documentation_hides_nothing(tmp_path):
    files = {"usr/share/doc/libfoo0/changelog.gz": gzip.compress(b"text")}
    (tmp_path / "a.deb").write_bytes(samples.deb(files))
    assert debgen("inspect", tmp_path / "a.deb").stdout.endswith(", no AMD GPU code\n")


def test_a_library_that_links_hip_may_compile_its_kernels(tmp_path):
    link = ["gcc", "-shared", "-xc", "/dev/null", "-xnone", "-Wl,--no-as-needed"]
    subprocess.run([*link, "-Wl,-soname,libhiprtc.so.6", "-o", "rtc.so"], cwd=tmp_path, check=True)
    subprocess.run([*link, "rtc.so", "-o", "fft.so"], cwd=tmp_path, check=True)
    assert "may compile kernels at run time" in debgen("inspect", tmp_path / "fft.so").stdout

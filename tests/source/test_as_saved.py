"""Files as people save them give the same packaging, and their text stays text."""

import json
import re
import subprocess

import pytest

from debgen.base import resources
from tests.addon import hiptoy, support
from tests.source import debs
from tests.source.conftest import drop_gfx8, snapshot
from tests.source.test_init import stanzas
from tests.support import toy
from tests.support.cli import debgen
from tests.support.needs import need_tools

FIXED = {"SOURCE_DATE_EPOCH": "1790000000"}
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
ANY_FILE = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no-final-newline": lambda text: text.rstrip("\n"),
    "blank-lines-at-end": lambda text: text + "\n\n",
}
VARIATIONS = {
    **{
        f"{name}-{kind}": (name, change)
        for name in ("control", "rules", "changelog")
        for kind, change in ANY_FILE.items()
    },
    "lower-case-fields": ("control", lambda t: re.sub(r"(?m)^[\w-]+:", lambda m: m[0].lower(), t)),
    "tabs": ("control", lambda t: t.replace(": ", ":\t").replace("\n It", "\n\tIt")),
    "trailing-commas": ("control", lambda t: t.replace("Depends}\n", "Depends},\n")),
    "blanks": ("control", lambda t: t.replace("any\n", "any  \n").replace("\n\n", "\n \n")),
    "comments": ("control", lambda t: t.replace(", $", ",\n#\n $").replace("Arch", "# a\nArch")),
    "wrapped": ("control", lambda t: t.replace("Depends: ", "Depends:\n ").replace(", ", ",\n ")),
    "library-last": ("control", lambda t: "{0}\n\n{2}\n\n{1}".format(*t.strip().split("\n\n"))),
    "accents": ("control", lambda t: t.replace("debgen tests", "Équipe d’essai")),  # noqa: RUF001
    "latin-1-history": ("changelog", lambda t: t.replace("Upload", "T\udce9l\udce9verser")),
    "rules-comments": ("rules", lambda t: t.replace("%:", "# -DGPU_TARGETS=gfx1200\n%:")),
}  # fmt: skip


def meaning(tree):
    """The generated files, and the generated stanzas' words."""
    state = json.loads((tree / "debian/debgen/state.json").read_text(encoding="utf-8-sig"))
    return state["files"], state["stanzas"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    tree = toy.write_library(tmp_path_factory.mktemp("clean"))
    debgen("init", tree, env=FIXED)
    return meaning(tree)


@pytest.mark.parametrize("variation", VARIATIONS)
def test_the_same_result_and_an_exact_revert(tmp_path, clean, variation):
    tree = toy.write_library(tmp_path / "a path with spaces")
    name, change = VARIATIONS[variation]
    path = tree / "debian" / name
    path.write_bytes(change(path.read_text()).encode(errors="surrogateescape"))
    before = snapshot(tree)
    # Another locale takes a new interpreter, and matters only beyond ASCII.
    locale = {} if path.read_bytes().isascii() else ASCII_LOCALE
    debgen("init", tree, env={**FIXED, **locale})
    assert meaning(tree) == clean
    debgen("generate", "--check", tree)
    debgen("revert", tree)
    assert snapshot(tree) == before


@pytest.mark.parametrize(
    "change",
    [*ANY_FILE.values(), lambda t: t.replace("gfx11]", "GFX11,]"), lambda t: "---\n" + t,
     lambda t: t.replace(": libtoy.so.0", ":\t'libtoy.so.0' # é")],
)  # fmt: skip
def test_debgen_yaml_and_the_map(split, tmp_path, change):
    path = split / "debian/debgen.yaml"
    path.write_bytes(change(path.read_text()).encode())
    with open(resources.ARCHMAP) as file:
        (tmp_path / "map.yaml").write_bytes(change(file.read()).encode())
    debgen("generate", "--check", "--archmap", tmp_path / "map.yaml", split)


def test_utf16_and_mixed_line_ends_are_named(unsplit):
    path = unsplit / "debian/control"
    text = path.read_text()
    path.write_bytes(text.encode("utf-16"))
    assert "debian/control:1: UTF-16" in debgen("init", unsplit, status=2).stderr
    path.write_bytes(text.replace("libs\n", "libs\r\n").encode())
    assert "debian/control:2: mixed LF and CRLF" in debgen("init", unsplit, status=2).stderr


@pytest.mark.parametrize("options", ["-ast", "-astb", "-t", "-abk"])
def test_wrap_and_sort_starts_no_fight(split, options):
    need_tools("wrap-and-sort")
    before = snapshot(split)
    subprocess.run(["wrap-and-sort", options], cwd=split, check=True)
    assert snapshot(split) != before
    debgen("generate", "--check", split)
    drop_gfx8(split)
    debgen("generate", split)
    debgen("revert", split)
    assert stanzas(split).keys() == {"libtoy0", "libtoy-dev"}
    assert "debgen:" not in (split / "debian/control").read_text()


@pytest.mark.chroot
def test_text_stays_text_through_a_build(tmp_path):
    tree = hiptoy.write_library(tmp_path / "toy", targets="gfx1030")
    text = "$(shell touch /build/ran) `touch /build/ran` \"q\" 'r' # {{ 7*7 }} {% x %}"
    toy.edit(tree / "debian/control", " It reports the", f" {text}\n It reports the")
    with open(resources.ARCHMAP) as file:
        gpus = file.read().replace("Radeon RX 6800,", json.dumps(text + " ${Newline}X: y") + ",", 1)
    (tmp_path / "map.yaml").write_text(gpus.replace("RDNA 1 and 2", json.dumps(text), 1))
    debgen("init", "--archmap", tmp_path / "map.yaml", tree)
    with support.builder("trixie", tmp_path) as builder:
        toy.build(builder, tree)
    assert not (tmp_path / "ran").exists()
    for package, count in ("libtoy0-common", 1), ("libtoy0-gfx10", 2):
        assert " ".join(debs.field(tmp_path, package, "Description").split()).count(text) == count
    assert debs.field(tmp_path, "libtoy0-gfx10", "X") == ""

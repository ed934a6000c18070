"""What release 0.1.0 made still opens, and what it offered still works.

files.tar.xz and recorded.json were made by that release, with record.py.
"""

import json
import subprocess
from pathlib import Path

import pytest

from debgen.gpus import archmap
from tests.support.cli import debgen

from . import interface, record

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "recorded.json").read_text())
# These keys must stay, but hold sentences for people, or a list that grows with each new tag.
FREE_TEXT = {"advice", "notes", "reason", "message", "skipped"}
# CHANGELOG.md has the upgrade step for each.
REMOVED = {"init --targets-variable", "init --hook"}
# A file of bundles stays whole: nothing could report a launch on a GPU that it had lost.
CHANGED = {"slim --json --dry-run kernels.co --group gfx10": [".output.after", ".output.dropped"]}


@pytest.fixture
def files(tmp_path):
    subprocess.run(["tar", "-xf", HERE / "files.tar.xz"], cwd=tmp_path, check=True)
    return tmp_path


def differences(old, new, place=""):
    """Where `new` no longer says what `old` did. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key not in new:
                yield f"{place}.{key} is gone"
            elif key not in FREE_TEXT or type(old[key]) is not type(new[key]):
                yield from differences(old[key], new[key], f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif old != new:
        yield f"{place} was {old!r}, and is {new!r}"


def test_a_difference_is_noticed():
    old = {"a": [{"b": 1}], "advice": ["Do this."]}
    assert not list(differences(old, {"a": [{"b": 1, "c": 2}], "advice": ["Do that."]}))
    assert len(list(differences(old, {"a": [{"b": 2}]}))) == 2
    assert len(list(differences(old, {"a": [], "advice": None}))) == 2


@pytest.mark.parametrize("line", RECORDED["answers"])
def test_a_command_gives_the_same_answer(files, line):
    found = differences(RECORDED["answers"][line], record.run(line, files))
    assert [text for text in found if text.split()[0] not in CHANGED.get(line, ())] == []


def test_every_option_is_still_given_the_same_way():
    today = interface.command_line()
    for spelling, old in RECORDED["command line"].items():
        if spelling in REMOVED:
            continue
        new = today[spelling]
        assert (new["flag"], new["default"]) == (old["flag"], old["default"]), spelling
        assert new["many"] >= old["many"] and new["required"] <= old["required"], spelling
        assert set(new["choices"]) >= set(old["choices"]) or not new["choices"], spelling
    commands = {spelling.split()[0] for spelling in RECORDED["command line"]}
    added = today.keys() - RECORDED["command line"].keys()
    assert [s for s in added if today[s]["required"] and s.split()[0] in commands] == []


def test_the_map_opens_whole(files):
    old, today = archmap.load(files / "archmap.yaml"), archmap.load()
    assert old.isas["gfx803"].environment == ("ROC_ENABLE_PRE_VEGA=1",)
    assert old.suite("unstable").bundles == ("plain", "compressed-1", "compressed-2")
    # Group names are in package names, so none may lose an ISA.
    for name, group in old.groups.items():
        assert set(today.groups[name].isas) >= set(group.isas)
    assert {key: today.pci[key].name for key in old.pci} == {
        key: isa.name for key, isa in old.pci.items()
    }


def contents(tree):
    return {path.relative_to(tree): path.read_bytes() for path in tree.rglob("*") if path.is_file()}


def test_a_split_tree_is_reverted_to_what_it_was(files):
    debgen("revert", files / "split")
    reverted, original = contents(files / "split"), contents(files / "unsplit")
    # The changelog keeps the entry that was opened for the split.
    changelog = Path("debian/changelog")
    assert reverted.pop(changelog).endswith(original.pop(changelog))
    assert reverted == original

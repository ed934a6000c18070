"""The reports in reports/, and their model-labelled answers.

Each was written for this project, in the format and with the facts of the public report that
expected.tsv gives as its source.
"""

import csv
import json
import re
from pathlib import Path

import pytest

from debgen.base.errors import UserError
from debgen.gpus.reports import paste, read_report
from debgen.machine.detect.choice import choose
from tests.detect.system import invoke

REPORTS = Path(__file__).with_name("reports")
with (REPORTS / "expected.tsv").open(encoding="utf-8") as table:
    CASES = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])


def listed(field):
    return set(field.split(",")) - {"none"}


def text_of(case):
    return (REPORTS / case["file"]).read_text(encoding="utf-8")


def summary(archmap, data):
    choice = choose(archmap, read_report(archmap, paste.decode(data)))
    return choice.status, [(gpu.isa, gpu.integrated, gpu.indexes) for gpu in choice.gpus]


def test_every_report_has_an_answer():
    assert sorted(c["file"] for c in CASES) == sorted(p.name for p in REPORTS.glob("*.txt"))


@each_case
def test_answer(case, tmp_path):
    arguments = ("--from", REPORTS / case["file"], "--root", tmp_path, "--json")
    result = invoke("detect", *arguments, status=None)
    answer = json.loads(result.stdout)
    isas = {gpu["isa"] for gpu in answer["gpus"]}
    if case["tricky"].startswith("NOT DERIVABLE"):
        assert isas <= listed(case["isas"])
        assert isas or answer["status"] == "unknown"
    else:
        assert isas == listed(case["isas"])
        assert {g["isa"] for g in answer["gpus"] if g["integrated"]} == listed(case["integrated"])
    assert case["status"] in ("-", answer["status"])
    assert result.exit_code == {"ok": 0, "mixed": 0, "unknown": 3}.get(answer["status"], 1)


def each_line(before, after=""):
    return lambda text: "".join(f"{before}{line}{after}\n" for line in text.splitlines()).encode()


WAYS_TO_PASTE = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: f"Voilà:\n{text}".encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
    "quoted twice": each_line("> > "),
    "indented": each_line("    "),
    "inline code": each_line("`", "`"),
    "ci log": each_line("2025-01-02T03:04:05.1234567Z "),
    "journal": each_line("Jul 28 13:04:33 host run.sh[1341]: "),
    "kernel's clock": each_line("[  12.000345] "),
    "python's logging": each_line("2025-01-02 03:04:05,678 - INFO - "),
    "docker build": each_line("#12 0.345 "),
    "docker compose": each_line("llm-1  | "),
    "slurm": each_line(" 0: "),
    "coloured": each_line("\x1b[1;32m", "\x1b[0m"),
    "grep colours": lambda text: re.sub(
        "(gfx|VGA)", "\x1b[01;31m\x1b[K\\1\x1b[m\x1b[K", text
    ).encode(),
    "fenced": lambda text: f"```console\n{text}```\n".encode(),
    "no-break spaces": lambda text: text.replace("  ", "\xa0 ").encode(),
    "squeezed": lambda text: re.sub("[ \t]+", " ", text).encode(),
    "tabs": lambda text: re.sub("  +", "\t", text).encode(),
    "double spaced": lambda text: text.replace("\n", "\n\n").encode(),
}


@each_case
def test_the_way_it_was_pasted_changes_nothing(archmap, case):
    text = text_of(case)
    expected = summary(archmap, text.encode())
    for way, convert in WAYS_TO_PASTE.items():
        assert summary(archmap, convert(text)) == expected, way


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings_are_refused_and_not_misread(encoding):
    with pytest.raises(UserError, match="save it as UTF-8"):
        paste.decode(text_of(CASES[0]).encode(encoding))


@each_case
def test_a_report_cut_off_anywhere_names_no_gpu_that_is_not_there(archmap, case):
    text = text_of(case)
    # Within every word that could matter, and at every line.
    ends = {m.end() for m in re.finditer(r"\n", text)}
    for word in re.finditer(r"gfx\S+|0x\w+|(Radeon|Instinct|ATI\]|version) .{0,16}", text[:2500]):
        ends.update(range(word.start(), word.end() + 1))
    for end in ends:
        found = {gpu.isa for gpu in read_report(archmap, text[:end]).gpus} - {None}
        assert found <= listed(case["isas"]), text[:end][-200:]

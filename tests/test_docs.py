"""The commands and links in README.md, docs/ and --help, as far as this machine can try them.

A page's plain `console` blocks run in order in one shell, in a scratch directory that holds the
hipdemo example, unsplit. Of the other blocks and the examples in --help, each debgen command is
run by itself, with a fake /sys and small stand-ins for the files that it names.

`debgen setup` changes the machine that it runs on, and `debgen convert` fetches from the archive.
Here their command lines are only parsed. test_docs_on_debian.py runs the pages whole, in chroots.
"""

import glob
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from urllib.parse import unquote

import click
import pytest

from debgen.cli import COMMANDS, cli
from tests.formats import samples
from tests.support import toy
from tests.support.cli import ROOT, debgen
from tests.support.manual import PAGES, blocks, matches, steps
from tests.support.sysfs import write_sysfs
from tools.manpages import Help

ONLY_PARSED = {"setup", "convert"}
END = "--- the command has ended ---\n"


def transcript(page):
    """Each command whose output is the same on any machine, with that output."""
    shown = [step for step in steps(page) if step.shown is not None and not step.suites]
    return [(step.command, step.shown) for step in shown]


@pytest.mark.parametrize("page", PAGES)
def test_no_command_is_in_a_block_that_is_not_run(page):
    for language, suites, text in blocks(page):
        assert set(suites) <= ({"trixie", "sid"} if language == "console" else set())
        if language not in ("console", "sh", "dockerfile"):
            assert not re.search(r"^(\$|sudo|debgen) ", text, re.M), text


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """A directory with this checkout's debgen in it."""
    path = tmp_path_factory.mktemp("bin") / "debgen"
    refused = "|".join(f'*" {name} "*' for name in ONLY_PARSED)
    path.write_text(
        f'#!/bin/sh\ncase " $* " in {refused}) echo "command not found"; exit 127; esac\n'
        f'exec {shlex.quote(sys.executable)} -m debgen "$@"\n'
    )
    path.chmod(0o755)
    return path.parent


@pytest.fixture(scope="module")
def hipdemo(tmp_path_factory):
    tree = tmp_path_factory.mktemp("unsplit") / "hipdemo"
    debgen("revert", shutil.copytree(ROOT / "debian-examples/hipdemo", tree))
    return tree


@pytest.mark.parametrize("page", [page for page in PAGES if transcript(page)])
def test_console_blocks_show_what_happens(page, programs, hipdemo, tmp_path):
    shutil.copytree(hipdemo, tmp_path / "hipdemo")
    shown_steps = transcript(page)
    # The status is handed on, for a page that shows `echo $?`.
    script = "".join(f"{line}\n(s=$?; printf %s '{END}'; exit $s)\n" for line, _ in shown_steps)
    result = subprocess.run(
        ["bash", "-c", script],
        cwd=tmp_path,
        env={
            "PATH": f"{programs}:{os.defpath}", "PYTHONPATH": str(ROOT), "HOME": str(tmp_path),
            "LC_ALL": "C.UTF-8",
        },
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        encoding="utf-8", timeout=600, check=False,
    )  # fmt: skip
    *outputs, rest = result.stdout.split(END)
    assert (len(outputs), rest) == (len(shown_steps), ""), result.stdout
    wrong = [
        f"$ {line}\n{printed}--- but {page} shows:\n{shown}"
        for (line, shown), printed in zip(shown_steps, outputs, strict=True)
        if not matches(shown, printed) or re.search("Traceback|command not found", printed)
    ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("a\n...\nd\n", "a\nb\nc\nd\n", True),
        ("...\n", "", True),
        ("", "", True),
        ("", "a\n", False),
        ("a\n", "a\nb\n", False),
        ("a\n...\nd\n", "a\nb\n", False),
        ("a.c\n", "abc\n", False),
    ],
)
def test_matching(shown, printed, same):
    assert matches(shown, printed) == same


def calls(script):
    """The arguments of each debgen command in a script, also inside $(...)."""
    for line in re.sub(r"\\\n|\n +(?=\[)", " ", script).splitlines():
        for inner in re.findall(r"\$\(([^()]*)\)", line):
            yield from calls(inner)
        line = re.sub(r"\$\([^()]*\)", "OUTPUT", line)
        if not re.search(r"\bdebgen\s", line):
            continue
        if re.match(r"debgen .* \[[-A-Z]", line):  # a synopsis
            name = line.split()[1]
            yield from (
                [name, flag, "?"] for flag in re.findall(r"(?<![\w-])--?[a-z][a-z-]*", line)
            )
            continue
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        command = []
        for word in (*lexer, ";"):
            if word.strip("();<>|&"):
                # Settings and sudo may come before the program.
                if command or not re.fullmatch(r"\w+=.*|sudo|env|srun", word):
                    command.append(word)
                continue
            if command and os.path.basename(command[0]) == "debgen":
                yield command[1:]
            command = []


def parse(arguments):
    """Raise click's error for arguments that debgen would refuse. In a synopsis, ? is any value."""
    root = click.Context(cli, info_name="debgen", **cli.context_settings)
    options, rest, _ = cli.make_parser(root).parse_args(list(arguments))
    if not rest and options:
        return
    command = cli.get_command(root, rest[0])
    if rest[-1] == "?":
        if not any(rest[1] in parameter.opts for parameter in command.params):
            raise click.NoSuchOption(rest[1])
    elif not {"-h", "--help"} & set(rest):
        command.make_context(rest[0], rest[1:], root)


def mistakes(script):
    for arguments in calls(script):
        try:
            parse(arguments)
        except click.UsageError as error:
            yield f"debgen {shlex.join(arguments)}: {error.format_message()}"


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_pages_parse(page):
    assert list(mistakes("\n".join(step.command for step in steps(page)))) == []


def examples(name):
    return Help.of(cli.get_command(click.Context(cli), name) if name else cli).examples


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_has_an_example_to_run(name):
    assert list(calls(examples(name)))
    assert list(mistakes(examples(name))) == []


def shown_commands():
    scripts = [
        step.command
        for page in PAGES
        for step in steps(page)
        if step.language == "sh" or step.suites
    ]
    scripts += map(examples, ["", *COMMANDS])
    commands = [words for script in scripts for words in calls(script) if words[-1] != "?"]
    return sorted({shlex.join(words) for words in commands if not ONLY_PARSED & set(words)})


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A split and an unsplit source of libfoo0, and the files that commands name from there."""
    top = tmp_path_factory.mktemp("stand-ins")
    toy.write_library(top / "unsplit", "foo")
    debgen("init", toy.write_library(top / "split", "foo"))
    write_sysfs(top / "sys", "gfx1103", "gfx1030")
    code = samples.bundle()
    instincts = samples.bundle(("gfx908", "gfx90a", "gfx942", "gfx1030"))
    deb = samples.deb({"usr/lib/foo.co": code})
    changes = (
        "Source: foo\nVersion: 1.0-2\nDistribution: unstable\nFiles:\n"
        f" {hashlib.md5(deb).hexdigest()} {len(deb)} libs optional libfoo0_1.0-2_amd64.deb\n"
    ).encode()
    files = {
        "librocsparse.so.0.1": code,
        "librocrand.so.1": code,
        "librocsparse0_5.7.1-6_amd64.deb": deb,
        "../old/libhipdemo0_0.1-1_amd64.deb": deb,
        "../libhipdemo0_0.1-2_amd64.deb": deb,
        "torch-2.whl": samples.wheel({"torch/foo.co": code}),
        "cupy_rocm_5_0-13.3.0-cp311-cp311-manylinux2014_x86_64.whl": samples.wheel({"a.co": code}),
        "wheels/torch-2.whl": samples.wheel({"torch/foo.co": instincts}),
        "image/usr/lib/foo.co": instincts,
        "train.py": b"print('trained')",
        "venv/foo.co": samples.bundle(("gfx908", "gfx90a", "gfx1030", "gfx1100", "gfx1103")),
        "../libfoo0_1.0-2_amd64.deb": deb,
        "../hipdemo_0.1-2_amd64.changes": changes,
        "../rocsparse_6.4.3-4_amd64.changes": changes,
    }
    for name, data in files.items():
        (top / "split" / name).parent.mkdir(parents=True, exist_ok=True)
        (top / "split" / name).write_bytes(data)
    # No apt and no lintian: what they would add depends on the machine.
    (top / "bin").mkdir()
    (top / "bin/python3").symlink_to(sys.executable)
    for name in ("dpkg-deb", "tar", "rm", "env"):
        (top / "bin" / name).symlink_to(shutil.which(name))
    return top


@pytest.mark.parametrize("line", shown_commands())
def test_a_command_that_is_shown_runs(line, stand_ins, tmp_path, monkeypatch):
    top = shutil.copytree(stand_ins, tmp_path / "top", symlinks=True)
    words = shlex.split(line)
    assert not any(os.path.isabs(word) for word in words), "this would leave the scratch directory"
    cwd = top / ("unsplit" if words[0] == "init" else "split")
    arguments = [name for word in words for name in glob.glob(word, root_dir=cwd) or [word]]
    monkeypatch.setattr("debgen.gpus.sysfs.SYSFS", "../sys")
    report = (ROOT / "tests/detect/reports/rocminfo-rdna4-igpu.txt").read_text()
    result = debgen(*arguments, cwd=cwd, env={"PATH": top / "bin"}, input=report, status=None)
    # These may give a negative answer about the stand-ins.
    judges = words[0] in ("check", "doctor", "inspect")
    answered = judges and result.returncode in (1, 3) and result.stdout
    assert result.returncode == 0 or answered, result.stderr


@pytest.mark.parametrize(
    "script",
    [
        "debgen genrate",
        "cd a && A=b sudo debgen generate --dif  # see it",
        'cmake -DA="$(debgen targets --format make)" .',
        "rocminfo | debgen detect \\\n  --from",
        "debgen inspect > report",
        "debgen detect [PACKAGE...]\n    [--json | --silent]",
    ],
)
def test_a_wrong_command_is_noticed(script):
    assert len(list(mistakes(script))) == 1


def anchors(page):
    tokens = PAGES[page]
    titles = (tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for token in (child for block in PAGES[page] for child in block.children or ()):
        link = token.attrs.get("href") or token.attrs.get("src")
        if not link or re.match(r"[a-z]+:", link):
            continue
        name, _, anchor = unquote(link).partition("#")
        target = os.path.normpath(os.path.join(os.path.dirname(page), name)) if name else page
        exists = not target.startswith(("..", "/")) and (ROOT / target).exists()
        if not exists or (anchor and target in PAGES and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []

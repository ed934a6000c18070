"""How every command behaves in a shell."""

import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import click
import pytest

from debgen import __version__
from debgen.cli import COMMANDS, cli
from tests.formats import samples
from tests.support import toy
from tests.support.cli import ROOT, debgen, read_terminal
from tests.support.sysfs import write_sysfs

# For each command, a line that prints something in `work` and changes nothing.
LINES = {
    "init": "init --help",
    "generate": "generate --diff 'paquet été'",
    "revert": "revert --diff 'paquet été'",
    "check": "check --archive Packages 'paquet été'",
    "detect": "detect libtoy0 --sysfs sys --root sys",
    "doctor": "doctor noyau-é.co --gpu gfx1030",
    "run": "run --print --sysfs sys --root sys",
    "targets": "targets",
    "convert": "convert --help",
    "inspect": "inspect noyau-é.co",
    "slim": "slim noyau-é.co --group gfx10 --dry-run",
    "setup": "setup --help",
}
each_command = pytest.mark.parametrize("name", COMMANDS)


def all_when_long(names, usual):
    """For what main() does alike for every command, at the price of a new process for each."""
    return [pytest.param(name, marks=() if name in usual else pytest.mark.long) for name in names]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    directory = tmp_path_factory.mktemp("work")
    tree = toy.write_library(directory / "paquet été")
    debgen("init", tree)
    toy.edit(tree / "debian/control", "It reports the GPU targets", "Zoë’s reports the targets")  # noqa: RUF001
    toy.edit(tree / "debian/rules", ";gfx1102", ";gfx1102;gfx1103")
    (directory / "Packages").write_text("Package: hello\nVersion: 1\nArchitecture: all\n")
    write_sysfs(directory / "sys", "gfx1030")
    (directory / "noyau-é.co").write_bytes(samples.bundle())
    return directory


def start(line, cwd, env=None, prefix=(), **streams):
    return subprocess.Popen(
        [*prefix, sys.executable, "-m", "debgen", *shlex.split(line)],
        cwd=cwd,
        env={"PATH": os.defpath, "PYTHONPATH": str(ROOT), "TERM": "xterm", **(env or {})},
        **{"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **streams},
    )


def finish(process):
    """The exit status, standard output and standard error."""
    output, messages = process.communicate(timeout=120)
    return process.returncode, output, messages


def on_a_terminal(line, cwd, **env):
    terminal, other_end = pty.openpty()
    process = start(line, cwd, env, stdout=other_end, stderr=other_end)
    os.close(other_end)
    shown = read_terminal(terminal)
    assert process.wait() in (0, 1), shown
    return shown


def has_colour(output):
    return bool(re.search(rb"\x1b\[[0-9;]*m", output))


def test_version():
    assert debgen("--version").stdout == f"debgen {__version__}\n"


def test_the_overview_has_a_whole_sentence_for_each_command():
    overview = debgen("-h").stdout
    assert "Examples:" in overview
    for name in COMMANDS:
        assert re.search(rf"^  {name} +[A-Z](.*\n   )*.*[^.]\.$", overview, re.M), name


def test_no_command_is_bad_usage():
    result = debgen(status=2)
    assert (result.stdout, result.stderr) == ("", debgen("--help").stdout)


@each_command
def test_help_has_an_example_and_explains_each_option(name):
    text = debgen(name, "--help").stdout
    assert re.search(rf"Examples?:\n(    .*\n)*?    .*debgen {name}\b", text)
    parameters = cli.get_command(click.Context(cli), name).params
    options = [p for p in parameters if isinstance(p, click.Option) and not p.hidden]
    assert all(option.help for option in options)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("genrate", "generate"), ("Detect", "detect"), ("target", "targets"), ("lint", "check"),
     ("split", "init"), ("help", "--help")],
)  # fmt: skip
def test_a_misspelt_command(typed, meant):
    assert f'did you mean "{meant}"?' in debgen(typed, status=2).stderr


def test_an_unknown_command_lists_them_all():
    assert ", ".join(COMMANDS) in debgen("xyzzy", status=2).stderr


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_a_misspelt_option(name):
    result = debgen(*name.split(), "--archmpa", "x", status=2)
    assert re.search(r"(Did you mean|Possible options).*--archmap", result.stderr)
    assert result.stdout == ""


@pytest.mark.parametrize("name", ["generate", "revert", "check"])
def test_colour_needs_a_terminal_that_has_it(work, name):
    assert has_colour(on_a_terminal(LINES[name], work))
    assert has_colour(on_a_terminal(LINES[name], work, NO_COLOR=""))
    assert not has_colour(on_a_terminal(LINES[name], work, TERM="dumb"))


@pytest.mark.parametrize("name", all_when_long(COMMANDS, ("generate", "check", "inspect")))
def test_no_color_is_obeyed(work, name):
    shown = on_a_terminal(LINES[name], work, NO_COLOR="1")
    assert shown
    assert not has_colour(shown)


@each_command
def test_a_pipe_gets_the_same_plain_text_in_any_locale(work, name):
    usual = debgen(*shlex.split(LINES[name]), cwd=work, status=None)
    assert usual.returncode in (0, 1), usual.stderr
    assert usual.stdout
    assert not has_colour((usual.stdout + usual.stderr).encode())
    # Python itself takes C for UTF-8, unless told not to.
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0"}
    in_ascii = finish(start(LINES[name], work, ascii_only, stdout=subprocess.PIPE))
    assert in_ascii[0] == usual.returncode, in_ascii
    assert b"Traceback" not in in_ascii[2]
    assert in_ascii[1].count(b"\n") == usual.stdout.count("\n")


@pytest.mark.parametrize("name", all_when_long(COMMANDS, ("generate",)))
def test_the_c_locale_changes_nothing(work, name):
    def run(locale):
        return finish(start(LINES[name], work, {"LC_ALL": locale}, stdout=subprocess.PIPE))

    assert run("C") == run("C.UTF-8")


@pytest.mark.parametrize(
    "name", all_when_long([*COMMANDS, "--help", "--version"], ("init", "inspect", "--help"))
)
def test_a_closed_pipe_ends_it_quietly(work, name):
    line = LINES.get(name, name)
    reader, writer = os.pipe()
    os.close(reader)
    status, _, messages = finish(start(line, work, stdout=writer))
    os.close(writer)
    assert status == -signal.SIGPIPE
    assert not re.search(rb"Traceback|Exception|[Pp]ipe", messages)


def test_an_error_is_one_plain_line_whatever_it_quotes(tmp_path):
    (tmp_path / "a\nmap").write_text('format: 1\n"\\e[31m": red\n')
    (line,) = debgen("targets", "--archmap", "a\nmap", cwd=tmp_path, status=2).stderr.splitlines()
    assert line.startswith('debgen: a\\nmap:2: unknown key "\\x1b[31m"')


@pytest.mark.parametrize(
    "gpus",
    [
        "gfx1030;gfx1100;",
        "gfx1030 gfx1100",
        "VEN_1002&DEV_73BF, RX 7900 XT",
        "Advanced Micro Devices, Inc. [AMD/ATI] Navi 21 [Radeon RX 6800], gfx1100",
    ],
)
def test_every_command_reads_a_list_of_gpus_alike(work, gpus):
    def run(line):
        return debgen(*line.split(), "--gpu", gpus, cwd=work).stdout

    assert run("targets --format cmake") == "gfx1030;gfx1100\n"
    assert run("detect -q --root sys").split() == ["gfx11", "gfx10"]
    assert re.findall(r"(\w+): yes", run("inspect noyau-é.co")) == ["gfx1030", "gfx1100"]
    assert "Kept: gfx1030, gfx1100\n" in run("slim -n noyau-é.co")


def test_one_gpu_or_another_is_no_list():
    doubt = ("--gpu", "RX 6800 XT or RX 7900 XT")
    assert "does not identify a GPU" in debgen("detect", *doubt, status=3).stdout
    assert "unknown GPU" in debgen("slim", "-n", "a", *doubt, status=2).stderr


def test_a_full_disk_is_one_message(work):
    with open("/dev/full", "w") as full:
        result = finish(start("targets", work, stdout=full))
    assert result == (2, None, b"debgen: No space left on device\n")


def test_a_bug_has_a_status_of_its_own(monkeypatch):
    monkeypatch.setattr("debgen.gpus.archmap.load", lambda path: 1 / 0)
    result = debgen("targets", status=70)
    assert "ZeroDivisionError" in result.stderr
    assert "Please report it" in result.stderr.splitlines()[-1]


def test_closed_output_is_no_crash(work):
    closing = ["sh", "-c", 'exec "$@" >&-', "sh"]
    assert finish(start(LINES["inspect"], work, prefix=closing)) == (0, None, b"")


@pytest.mark.parametrize(
    ("line", "number"),
    [
        # revert reads no map. init is given a tree that it would change.
        *(
            pytest.param(line, signal.SIGINT, marks=() if name == "slim" else pytest.mark.long)
            for name, line in LINES.items()
            if name != "revert" and "--help" not in line
        ),
        ("init", signal.SIGINT),
        ("init", signal.SIGTERM),
    ],
)
def test_an_interruption_ends_it_quietly(work, tmp_path, line, number):
    tree = toy.write_library(tmp_path / "toy")
    before = sorted(tree.rglob("*"))
    os.mkfifo(tmp_path / "map")
    process = start(
        f"--archmap {shlex.quote(str(tmp_path))}/map {line}",
        tree if line == "init" else work,
        stdout=subprocess.PIPE,
        # A shell starts its background jobs, perhaps this one, with Ctrl-C ignored.
        prefix=["env", "--default-signal=INT"],
    )
    while True:
        try:
            # This succeeds once the command waits for its map.
            writer = os.open(tmp_path / "map", os.O_WRONLY | os.O_NONBLOCK)
            break
        except OSError:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
    process.send_signal(number)
    os.close(writer)
    assert finish(process) == (-number, b"", b"")
    assert sorted(tree.rglob("*")) == before


@pytest.mark.parametrize("line", ["generate --diff", "revert --diff", "check -v"])
def test_a_subdirectory_of_the_tree_will_do(work, line):
    tree = work / "paquet été"
    at_the_top = debgen(*line.split(), cwd=tree, status=None)
    below = debgen(*line.split(), cwd=tree / "debian/source", status=at_the_top.returncode)
    assert at_the_top.stdout
    assert below.stdout.count("\n") == at_the_top.stdout.count("\n")


def test_debian_may_be_a_repository_of_its_own(tmp_path):
    tree = toy.write_library(tmp_path)
    (tree / "debian/.git").mkdir()
    debgen("init", cwd=tree / "debian/source")
    assert (tree / "debian/debgen.yaml").exists()


def completions(line, **options):
    asking = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    answer = debgen(env={"_DEBGEN_COMPLETE": "bash_complete", **asking}, **options).stdout
    return [item.partition(",")[2] for item in answer.split()]


@each_command
def test_options_complete(name):
    assert completions(f"debgen {name} --archm") == ["--archmap"]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("debgen init --whole ", ["gfx9"]),
        ("debgen slim --group gfx9-", ["gfx9-gcn", "gfx9-cdna"]),
        ("debgen slim --isa gfx120", ["gfx1200", "gfx1201"]),
        ("debgen inspect --gpu gfx95", ["gfx950"]),
        ("debgen doctor --gpu gfx95", ["gfx950"]),
        ("debgen setup --group gfx9-", ["gfx9-gcn", "gfx9-cdna"]),
        ("debgen setup --gpu gfx95", ["gfx950"]),
        ("debgen convert --suite un", ["unstable"]),
        ("debgen targets --suite un", ["unstable"]),
        ("debgen --archmap map targets ", ["mine"]),
        ("debgen --archmap missing targets ", []),
        ("debgen run --gpu ", []),
    ],
)
def test_names_from_the_map_complete(tmp_path, line, offered):
    (tmp_path / "map").write_text(
        "{format: 1, groups: {mine: {isas: [gfx900]}}, isas: {gfx900: {kind: discrete}}}"
    )
    assert completions(line, cwd=tmp_path) == offered

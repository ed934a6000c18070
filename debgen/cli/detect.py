"""debgen detect"""

import os
import shlex
import sys

import click

from debgen.base.errors import UserError
from debgen.cli.options import load_archmap, remember_archmap, say
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Survey
from debgen.gpus.names import names_a_gpu, survey_names
from debgen.gpus.reports import paste, read_report
from debgen.gpus.sysfs import read_machine
from debgen.machine import marker
from debgen.machine.detect import answer
from debgen.machine.detect.choice import EXIT_STATUS
from debgen.machine.detect.detection import Detection, Question, detect


@click.command("detect", short_help="Tell which package a machine's GPU needs.")
@click.argument("packages", metavar="[PACKAGE]...", nargs=-1)
@click.option("--sysfs", metavar="DIR", type=click.Path(), help="Read DIR in place of /sys.")
@click.option(
    "--from", "report", metavar="FILE", type=click.Path(allow_dash=True),
    help="Read a log, a bug report, rocminfo or lspci, up to 4 MiB; - is standard input.",
)  # fmt: skip
@click.option(
    "--gpu", "gpus", metavar="ID", multiple=True,
    help="Answer for this ISA, PCI ID or product name. Repeatable.",
)  # fmt: skip
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("-q", "--quiet", is_flag=True, help="Print only the names to give to apt install.")
@click.option(
    "--marker", "marker_path", metavar="FILE", type=click.Path(),
    help="Build amdgpu-local, which makes apt fetch only these GPUs' group packages.",
)  # fmt: skip
@click.option("--suite", metavar="NAME", help="Assume this Debian release's runtime.")
@click.option(
    "--root", metavar="DIR", type=click.Path(), default="/",
    help="Look below DIR for installed packages, apt's lists and /dev/kfd.",
)  # fmt: skip
@remember_archmap
def command(
    packages: tuple[str, ...],
    sysfs: str | None,
    report: str | None,
    gpus: tuple[str, ...],
    as_json: bool,
    quiet: bool,
    marker_path: str | None,
    suite: str | None,
    root: str,
) -> None:
    """Tell which group package of each PACKAGE a machine's AMD GPUs need, and what else to set.

    An application stands for the GPU libraries that it uses. With no PACKAGE, cover the ROCm
    libraries that are installed, or else name the group.

    \b
    Examples:
      debgen detect llama.cpp
      apt install $(debgen detect -q librocsparse0)
      debgen detect librocblas0 --gpu "RX 6800 XT"
      rocminfo | debgen detect --from -

    Exit status: 1 if no package fits or there is no AMD GPU, 3 if it cannot tell.
    """
    if (sysfs is not None) + (report is not None) + bool(gpus) > 1:
        raise click.UsageError("give only one of --sysfs, --from and --gpu")
    if as_json and quiet:
        raise click.UsageError("give only one of --json and --quiet")
    archmap = load_archmap()
    more = tuple(word for word in packages if names_a_gpu(archmap, word))
    if more and not gpus:
        raise UserError(f'"{more[0]}" names a GPU, not a package', remedy=f'use --gpu "{more[0]}"')
    gpus, packages = gpus + more, tuple(word for word in packages if word not in more)
    question = Question(
        archmap,
        _survey(archmap, sysfs, report, gpus),
        packages,
        root=root,
        suite=None if suite is None else archmap.suite(suite),
        environment=os.environ if report is None else {},
        local=report is None and not gpus,
        brief=quiet,
    )
    found = detect(question)
    install_marker = (
        None if marker_path is None else _build_marker(archmap, found, marker_path, root)
    )
    if quiet:
        _print_quietly(found, install_marker)
    else:
        show = answer.as_json if as_json else answer.as_text
        click.echo(show(archmap, found, install_marker))
    sys.exit(EXIT_STATUS[found.choice.status])


def _print_quietly(found: Detection, install_marker: str | None) -> None:
    for name in found.apt_names if found.choice.matches else found.choice.groups:
        click.echo(name)
    if found.choice.status == "none":
        say("debgen: found no AMD GPU")
    for line in found.advice:
        say(f"debgen: {line}")
    if install_marker:
        say(f"Install the marker as root with: {install_marker}")


def _survey(
    archmap: ArchMap, sysfs: str | None, report: str | None, gpus: tuple[str, ...]
) -> Survey:
    if gpus:
        return survey_names(archmap, gpus)
    if report is None:
        return read_machine(archmap, sysfs)
    if report == "-" and sys.stdin and sys.stdin.isatty():
        say("Paste the report, then press Ctrl-D.")
    try:
        return read_report(archmap, paste.read(report))
    except UserError as error:
        raise error.at("standard input" if report == "-" else report) from None


def _build_marker(archmap: ArchMap, found: Detection, path: str, root: str) -> str | None:
    choice = found.choice
    # With a fixed group the administrator has answered for what cannot be detected.
    fixed = marker.fixed_group(archmap, root, os.environ)
    if not fixed and choice.status not in ("ok", "mixed"):
        say(f"debgen: built no marker, since the status is {choice.status}; name a GPU with --gpu")
        return None
    if not fixed and any(gpu.unknown for gpu in choice.gpus):
        raise UserError("no marker is built while a GPU is unknown", remedy="name them with --gpu")
    # Beside an unknown GPU an integrated one is not wanted, but it may be the main one.
    isas = [gpu.isa for gpu in (*choice.gpus[:1], *choice.wanted)]
    kept = marker.groups_for(archmap, isas, fixed)
    arguments = marker.install_arguments(archmap, path, kept, root)
    marker.write(path, marker.control(archmap, kept))
    return shlex.join(["apt", *arguments])

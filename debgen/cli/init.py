"""debgen init"""

import re
from pathlib import Path

import click

from debgen.base.errors import UserError
from debgen.cli.generate import report, require_no_loss
from debgen.cli.options import archmap_file, remember_archmap, say
from debgen.source import adopt, advice, config
from debgen.source.rebuild.settings import HOOKS
from debgen.source.tree import editing, find_root

_ABOUT_PACKS = (
    "This is the rebuild method, with one build for each group. Packs build once, copy no scripts "
    "and serve mixed GPUs: to use them, run debgen revert and then debgen init --method packs."
)


def _hooks(_ctx: click.Context, _option: click.Parameter, values: list[str]) -> dict[str, str]:
    hooks = dict(value.partition("=")[::2] for value in values)
    if not all(step in HOOKS and command for step, command in hooks.items()):
        raise click.BadParameter(f"write STEP=COMMAND; the steps are {', '.join(HOOKS)}")
    return hooks


def _soname(_ctx: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    if value is not None and not re.fullmatch(config.SONAME, value):
        raise click.BadParameter("write a name like libfoo.so.0")
    return value


def _check_options(choices: adopt.Choices) -> None:
    if choices.method == config.PACKS:
        if choices.targets_variable or choices.hooks:
            raise click.UsageError("packs need neither --targets-variable nor --hook; drop them")
    elif choices.no_groups:
        raise click.UsageError("--no-groups needs --method packs")
    elif choices.more_packages:
        raise click.UsageError("the rebuild method splits one package; add --method packs")
    if choices.no_groups and (choices.package or choices.soname or choices.whole):
        raise click.UsageError("--no-groups splits nothing; drop --package, --soname and --whole")


@click.command("init")
@click.argument("directory", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@click.option(
    "--method",
    type=click.Choice(config.METHODS, case_sensitive=False),
    help="packs builds once and cuts the GPU code out. rebuild, the default, builds each group.",
)
@click.option(
    "--package",
    "packages",
    metavar="NAME",
    multiple=True,
    help="The binary package to split. Repeatable with packs.",
)
@click.option(
    "--no-groups",
    is_flag=True,
    help="With packs: add no package, and so no trip through NEW. The packs stay in their package.",
)
@click.option("--soname", metavar="NAME", callback=_soname, help="The SONAME of its main library.")
@click.option(
    "--whole",
    metavar="GROUP",
    multiple=True,
    help="Give this group one package in place of its parts, as in --whole gfx9.",
)
@click.option(
    "--targets-variable",
    metavar="NAME",
    help="With rebuild: the exported variable that holds the ISA list.",
)
@click.option(
    "--hook",
    "hooks",
    metavar="STEP=COMMAND",
    multiple=True,
    callback=_hooks,
    help="With rebuild: the shell command that does one group's configure, build, install or fixup "
    "step. Repeatable.",
)
@remember_archmap
def command(
    directory: Path,
    method: str | None,
    packages: tuple[str, ...],
    no_groups: bool,
    soname: str | None,
    whole: tuple[str, ...],
    targets_variable: str | None,
    hooks: dict[str, str],
) -> None:
    """Split a source package by GPU group.

    Writes debian/debgen.yaml and a changelog entry, then generates the packaging. In an upstream
    CMake tree with no debian/, it writes a first packaging. It asks no questions.

    DIR is the source tree or a directory in it; the default is the current one.

    \b
    Examples:
      debgen init --method packs && dpkg-buildpackage -b
      debgen init --method packs --no-groups
      debgen init --package libfoo0 --whole gfx9
    """
    package, *more_packages = dict.fromkeys(packages) or [None]
    choices = adopt.Choices(
        package=package,
        soname=soname,
        whole=tuple(name.lower() for name in whole),
        targets_variable=targets_variable,
        hooks=hooks,
        method=method,
        more_packages=tuple(filter(None, more_packages)),
        no_groups=no_groups,
    )
    _check_options(choices)
    root = find_root(directory)
    # An upstream tree may have been unpacked inside some other package's.
    if (directory / "CMakeLists.txt").exists() and not (root / "CMakeLists.txt").exists():
        root = root if (root / config.PATH).exists() else directory.resolve()
    with editing(root, say) as tree:
        is_new = not tree.exists("debian/control")
        is_first = not tree.exists(config.PATH)
        update = adopt.adopt(tree, choices, archmap_file())
        if is_first and update.edited:
            mine = update.edited[0]
            cause = f"{mine.what} is in the way of one that debgen generates"
            raise UserError(cause, path=mine.path, line=mine.line, remedy="rename or remove it")
        require_no_loss(update)
        changes = tree.changes()
        tree.commit()
    report(update, changes)
    if is_first:
        for line in advice.after_init(update.plan, root):
            say(line)
    if is_first and method is None:
        say(_ABOUT_PACKS)
    if is_new:
        say("Review the maintainer and descriptions in debian/control, and debian/copyright.")
    if is_first:
        say("Run dch -r before the build to upload: debgen check refuses an UNRELEASED one.")
    say("Next: dpkg-buildpackage -b, then debgen check on the .changes file.")

"""debgen init"""

import re
from pathlib import Path

import click

from debgen.base.errors import UserError
from debgen.cli.generate import report, require_no_loss
from debgen.cli.options import archmap_file, remember_archmap, say
from debgen.source import adopt, advice, config
from debgen.source.tree import editing, find_root

_REVIEW = "This is a first packaging. Review its maintainer, descriptions, copyright and watch."


def _method(_ctx: click.Context, _option: click.Parameter, value: str | None) -> None:
    if value == config.REBUILD:
        raise UserError(
            "the rebuild method is gone: packs build once and serve every GPU",
            remedy="run debgen init without --method; in a tree that rebuild has split, run "
            "debgen generate, which moves it to packs under the same package names",
        )


def _soname(_ctx: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    if value is not None and not re.fullmatch(config.SONAME, value):
        raise click.BadParameter("write a name like libfoo.so.0")
    return value


@click.command("init")
@click.argument("directory", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@click.option(
    "--method",
    type=click.Choice(config.METHODS, case_sensitive=False),
    callback=_method,
    expose_value=False,
    is_eager=True,
    hidden=True,
)
@click.option(
    "--package",
    "packages",
    metavar="NAME",
    multiple=True,
    help="The binary package to split. Repeatable.",
)
@click.option(
    "--no-groups",
    is_flag=True,
    help="Add no package, and so no trip through NEW. The packs stay in their package.",
)
@click.option("--soname", metavar="NAME", callback=_soname, help="The SONAME of its main library.")
@click.option(
    "--whole",
    metavar="GROUP",
    multiple=True,
    help="Give this group one package in place of its parts, as in --whole gfx9.",
)
@click.option(
    "--suite",
    metavar="NAME",
    help="The release that a first packaging is for. The default is this machine's, or unstable.",
)
@remember_archmap
def command(
    directory: Path,
    packages: tuple[str, ...],
    no_groups: bool,
    soname: str | None,
    whole: tuple[str, ...],
    suite: str | None,
) -> None:
    """Split a source package by GPU group.

    Writes debian/debgen.yaml and a changelog entry, then generates the packaging. In an upstream
    CMake tree with no debian/, it writes a first packaging. It asks no questions.

    DIR is the source tree or a directory in it; the default is the current one.

    \b
    Examples:
      debgen init && dpkg-buildpackage -b
      debgen init --no-groups
      debgen init --package libfoo0 --whole gfx9
    """
    if no_groups and (packages or soname or whole):
        raise click.UsageError("--no-groups splits nothing; drop --package, --soname and --whole")
    choices = adopt.Choices(
        packages=tuple(dict.fromkeys(packages)),
        soname=soname,
        whole=tuple(name.lower() for name in whole),
        no_groups=no_groups,
        suite=suite,
    )
    root = find_root(directory)
    # An upstream tree may have been unpacked inside some other package's.
    belongs_to_root = (root / "CMakeLists.txt").exists() or (root / config.PATH).exists()
    if (directory / "CMakeLists.txt").exists() and not belongs_to_root:
        root = directory.resolve()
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
        for line in advice.after_init(update.plan, tree):
            say(line)
        if is_new:
            say(_REVIEW)
        say("Run dch -r before the build to upload: the archive refuses an UNRELEASED one.")
    say("Next: dpkg-buildpackage -b, then debgen check on the .changes file.")

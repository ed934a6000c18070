"""debgen generate"""

import sys
from collections import Counter
from pathlib import Path

import click

import debgen
from debgen.base.errors import UserError
from debgen.base.wording import table
from debgen.cli.options import archmap_file, remember_archmap, say
from debgen.source import config, generate, state, sync
from debgen.source.plan import Plan
from debgen.source.tree import Tree, editing, find_root


def report(update: generate.Update, changes: dict[str, str]) -> None:
    """Say what changed, and whether that means a trip through NEW."""
    plan = update.plan
    for warning in plan.warnings:
        say(f"warning: {warning}")
    counts = Counter(changes.values())
    summary = ", ".join(f"{count} {action}d" for action, count in sorted(counts.items()))
    say(f"Files in debian/: {summary}." if changes else "The generated files are up to date.")
    for line in table(_package_rows(plan), "<<"):
        say(f"  {line}")
    if plan.targets is None and update.added:
        say(f'The ISA list is computed by the build: check that "groups" in {config.PATH} fits it.')
    for note in update.notes:
        say(note)
    if update.dropped:
        say(f"No longer built: {', '.join(update.dropped)}.")
    if update.added:
        say(f"This upload needs a trip through NEW, for: {', '.join(update.added)}.")
        if earlier := [name for name in update.unreleased if name not in update.added]:
            say(f"Added earlier and not yet released: {', '.join(earlier)}.")
    elif update.unreleased:
        say(
            "This change adds no package, but the upload still needs a trip through NEW. "
            f"Added earlier and not yet released: {', '.join(update.unreleased)}."
        )
    else:
        say("No trip through NEW: no binary package is added.")


def _package_rows(plan: Plan) -> list[tuple[str, str]]:
    """Each package with GPU code, and its ISAs as far as they are known before the build."""
    targets: dict[str, list[str]] = {group.name: [] for group in plan.groups}
    for target in plan.targets or ():
        group = plan.archmap.group_of(target.partition(":")[0], plan.groups)
        targets.setdefault(group.name if group else "common", []).append(target)
    unknown = "(set at build time)" if plan.targets is None else "(no ISA, so not built)"
    return [
        (f"{split.package}-{suffix}", " ".join(isas) or unknown)
        for split in plan.splits
        for suffix, isas in targets.items()
    ]


def require_no_loss(update: generate.Update) -> None:
    """Refuse what takes --force."""
    if update.newer_debgen:
        raise UserError(
            f"debgen {update.newer_debgen} generated this packaging, and {debgen.__version__} "
            "would undo its fixes",
            path=state.PATH,
            remedy="nothing was written. Upgrade debgen, or run debgen generate --force",
        )
    if update.edited:
        raise sync.refuse(update.edited)


def show_diff(tree: Tree) -> None:
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in tree.diff():
        click.secho(line, fg=colours.get(line[0]), nl=False)


@click.command("generate")
@click.argument("directory", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@click.option("--diff", is_flag=True, help="Print the changes as a patch, and write nothing.")
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if anything is stale.")
@click.option(
    "--force", is_flag=True, help="Overwrite hand edits, and what a newer debgen generated."
)
@remember_archmap
def command(directory: Path, diff: bool, check: bool, force: bool) -> None:
    """Bring the generated packaging up to date.

    Run it after a change to debian/debgen.yaml, the library's stanza in debian/control, or the ISA
    list in debian/rules. It says whether the change means a trip through NEW. It also moves a
    source that an earlier debgen split with the rebuild method over to packs.

    DIR is the source tree or a directory in it; the default is the current one.

    \b
    Examples:
      debgen generate --diff
      debgen generate
    """
    with editing(find_root(directory), say, read_only=diff or check) as tree:
        update = generate.update(tree, archmap_file())
        changes = tree.changes()
        if not (diff or check):
            if not force:
                require_no_loss(update)
            tree.commit()
            report(update, changes)
            return
    if update.newer_debgen:
        say(f"debgen {update.newer_debgen} generated this packaging: upgrade debgen.")
    if update.was_rebuild:
        say("This source uses the rebuild method; debgen generate would move it to packs.")
    edited = {item.path for item in update.edited}
    if diff:
        show_diff(tree)
    for path, action in changes.items():
        if path in edited:
            say(f"{path}: edited by hand; debgen generate --force would {action} it")
        elif check:
            say(f"{path}: stale; debgen generate would {action} it")
    if check and changes:
        sys.exit(1)

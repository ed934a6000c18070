"""Whether what debgen generates is there, current and hooked in."""

from debgen.base import names
from debgen.base.errors import UserError
from debgen.base.textfile import first_difference
from debgen.check.rule import DESIGN, Hit, Hits, Skip, policy, rule
from debgen.check.source import Source
from debgen.source import config, control, from_rebuild, state


def _said(source: Source, error: UserError) -> Hit:
    path = (error.path or config.PATH).removeprefix(f"{source.tree.root}/")
    return Hit(source.place(path, error.line), "; ".join(filter(None, (error.cause, error.remedy))))


@rule("generated-file-stale", "error", Source, DESIGN, fix="Run `debgen generate`.")
def generated_file_stale(source: Source) -> Hits:
    """`debgen generate` would change this file. The build never runs that, so it would make the
    packages of an earlier ISA list, stanza or version of debgen."""
    if not source.by_debgen or source.update.was_rebuild:  # rebuild-method reports the latter.
        return
    if version := source.update.newer_debgen:
        raise Skip(f"debgen {version} wrote the generated files; upgrade this one")
    changes = source.update.tree.changes()
    edited = {item.path for item in source.update.edited}  # generated-file-edited reports these.
    for path, action in changes.items():
        # state.json follows every other change.
        if path not in edited and (path != state.PATH or len(changes) == 1):
            line = first_difference(source.tree.read(path), source.update.tree.read(path))
            yield Hit(source.place(path, line), f"debgen generate would {action} it")


@rule(
    "generated-file-edited", "error", Source, DESIGN,
    fix="Move the change to the library's stanza, `debian/debgen.yaml` or a template override, "
    "then run `debgen generate --force`.",
)  # fmt: skip
def generated_file_edited(source: Source) -> Hits:
    """A generated file or stanza differs from what debgen last wrote. The next `debgen generate`
    refuses to run, and with `--force` the change is lost."""
    for item in source.update.edited if source.by_debgen else ():
        yield Hit(source.place(item.path, item.line), item.cause)


@rule("generation-fails", "error", Source, DESIGN, fix="Do what the message says.")
def generation_fails(source: Source) -> Hits:
    """`debgen generate` refuses this source, so the generated files cannot be kept current."""
    if source.by_debgen and isinstance(source.regeneration, UserError):
        yield _said(source, source.regeneration)
    is_hooked_in = from_rebuild.is_included(source.tree) or config.is_lost(source.tree)
    if not source.by_debgen and is_hooked_in:
        yield Hit(source.place(config.PATH), "no such file; restore it from version control")


@rule("generation-warns", "warning", Source, DESIGN, fix="Do what the message says.")
def generation_warns(source: Source) -> Hits:
    """Something in the packaging was written for one package and means something else after the
    split, such as `--link-doc`."""
    if source.by_debgen:
        yield from (_said(source, warning) for warning in source.update.plan.warnings)


@rule(
    "addon-dependency-missing", "error", Source, policy("7.7"), DESIGN,
    fix="Run `debgen generate`, which adds `dh-sequence-debgen` to Build-Depends.",
)  # fmt: skip
def addon_dependency_missing(source: Source) -> Hits:
    """The source has a `debian/debgen.yaml`, but the build does not run `dh_debgen`. All GPU code
    would stay in the metapackage, and the group packages would be empty."""
    if source.config and not (source.has_addon or source.uses_rebuild):
        line = (source.stanza.field("Build-Depends") or source.stanza).line
        yield Hit(source.place(control.PATH, line), f"Build-Depends lacks {names.ADDON_PACKAGE}")

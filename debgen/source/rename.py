"""A SONAME bump: one new name, in debgen.yaml or debian/control, carried to everything else."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from debgen.base import names
from debgen.source import config, control, library, stanzas
from debgen.source.config import Config
from debgen.source.control import SourceControl
from debgen.source.state import State
from debgen.source.tree import Tree

# These tell of the past, or name the old package in order to clean up after it.
_HISTORY = re.compile(r"[./](changelog|NEWS|maintscript)$")
_PATCHES = "debian/patches/"


@dataclass(frozen=True)
class _Bump:
    old: str
    new: str
    old_soname: str = ""
    new_soname: str = ""

    def rename(self, text: str) -> str:
        """Replace the name as a word, as the start of a longer name, or after -p, -N or -V."""
        mention = rf"(?:(?<![\w+.-])|(?<=\s-[pNV])){re.escape(self.old)}(?![\w+])"
        return re.sub(mention, self.new, text)

    def rename_soname(self, text: str) -> str:
        if not (self.old_soname and self.new_soname):
            return text
        return re.sub(rf"(?<![\w-]){re.escape(self.old_soname)}(?!\w)", self.new_soname, text)


def follow(tree: Tree, old: State) -> tuple[State, list[str]]:
    """Complete the renames that the maintainer began. Returns the state and what to tell them."""
    notes = []
    for index in range(len(old.packages)):
        # One bump can rename several packages, as libfoo0 does libfoo0-tests.
        if bump := _find_bump(config.read(tree), control.read(tree), old, old.packages[index]):
            _rename_in_config(tree, bump)
            notes += _rename_everywhere(tree, old, bump)
            old = _adopt_renamed_stanzas(tree, _rename_in_state(old, bump), bump)
    return old, notes


def _find_bump(settings: Config, source: SourceControl, old: State, package: str) -> _Bump | None:
    new = _new_name(settings, source, old, package)
    if new is None or new == package:
        return None
    if package != old.packages[0]:
        return _Bump(package, new)
    soname = settings.soname
    if soname and soname == old.soname:
        soname = library.soname_for(new, soname) or soname
    return _Bump(package, new, old.soname, soname)


def _new_name(settings: Config, source: SourceControl, old: State, package: str) -> str | None:
    """The name that the maintainer gave a split package: in control, as a SONAME, or outright."""
    if package not in settings.packages:
        candidates = [name for name in settings.packages if name not in old.packages]
        if source.binary(package):
            # A name that has a stanza of its own is another package to split, not this one's.
            candidates = [name for name in candidates if not source.binary(name)]
    elif not source.binary(package):
        marked = (stanza.package for stanza in source.binaries if stanzas.is_metapackage(stanza))
        candidates = [name for name in marked if name not in old.packages]
    elif settings.soname and names.package_for_soname(old.soname) == package:
        candidates = [names.package_for_soname(settings.soname)]
    else:
        return None
    # A name with no stanza may be a typing error, unless only its version number differs.
    likely = [name for name in candidates if _stem(name) == _stem(package)]
    likely += [name for name in candidates if source.binary(name) and not source.binary(package)]
    return next(iter(likely), None)


def _stem(package: str) -> str:
    return re.sub(r"[\d.-]*(t64)?$", "", package)


def _rename_in_config(tree: Tree, bump: _Bump) -> None:
    settings = config.read(tree)
    for package in settings.packages:
        if bump.rename(package) != package:
            config.set_package(tree, package, name=bump.rename(package))
    if bump.new_soname not in ("", settings.soname):
        config.set_key(tree, "soname", bump.new_soname)


def _rename_everywhere(tree: Tree, old: State, bump: _Bump) -> list[str]:
    """Rename in the maintainer's files and in their names. Returns what to tell them."""
    before = {stanza.package for stanza in control.read(tree).binaries}
    paths = [path for path in _maintainers_files(tree, before) if path not in old.files]
    patches = [path for path in paths if path.startswith(_PATCHES)]
    for path in paths:
        if path in patches:
            continue
        if tree.is_text(path) and not _HISTORY.search(path):
            tree.edit(path, bump.rename_soname(_renamed_text(tree.require(path), path, old, bump)))
        if bump.rename(path) != path and not tree.exists(bump.rename(path)):
            tree.rename(path, bump.rename(path))

    notes = [f"Renamed {bump.old} to {bump.new} in debian/. Check the symbols file's versions."]
    after = [stanza.package for stanza in control.read(tree).binaries]
    if others := [name for name in after if name not in (*before, bump.new)]:
        notes.append(f"Also renamed, and so NEW: {', '.join(others)}.")
    texts = {path: tree.require(path) for path in patches if tree.is_text(path)}
    for link in sorted(filter(Path.is_symlink, (tree.root / "debian").iterdir())):
        texts[f"debian/{link.name}"] = f"{link.name} {link.readlink()}"
    if left := [path for path, text in texts.items() if bump.rename(text) != text]:
        notes.append(f"Not changed, but still naming {bump.old}: {', '.join(left)}.")
    return notes


def _rename_in_state(old: State, bump: _Bump) -> State:
    edits = []
    for edit in old.edits:
        edits.append(replace(edit, path=bump.rename(edit.path), package=bump.rename(edit.package)))
    return replace(old, packages=tuple(map(bump.rename, old.packages)), edits=tuple(edits))


def _adopt_renamed_stanzas(tree: Tree, old: State, bump: _Bump) -> State:
    """A generated stanza is still debgen's after the maintainer's search and replace."""
    text = tree.require(control.PATH)
    as_before = _Bump(bump.new, bump.old).rename(text)
    digests = dict(old.stanzas)
    for now, before in zip(
        control.parse_stanzas(text, control.PATH),
        control.parse_stanzas(as_before, control.PATH),
        strict=True,
    ):
        if control.digest(before) in old.stanzas.values():
            digests[f"{control.PATH} {now.package}"] = control.digest(now)
    return replace(old, stanzas=digests)


def _maintainers_files(tree: Tree, packages: set[str]) -> list[str]:
    """The files below debian/, less debgen's own and what a build left there."""
    skipped = {"debgen", "tmp", *packages}
    paths = []
    for directory, below, _ in os.walk(tree.root / "debian"):
        relative = os.path.relpath(directory, tree.root)
        if relative == "debian":
            below[:] = [n for n in below if n not in skipped and not n.startswith((".", "tmp-"))]
        paths += tree.names(relative)
    # debian/control may be a link, and its target must not be taken for plain text.
    control_file = (tree.root / control.PATH).resolve()
    others = (path for path in paths if not (tree.root / path).is_symlink())
    return [control.PATH, *sorted(p for p in others if (tree.root / p).resolve() != control_file)]


def _renamed_text(text: str, path: str, old: State, bump: _Bump) -> str:
    """Generated stanzas, and relations against old versions, keep the old name."""
    if path not in (control.PATH, control.TESTS_PATH):
        return bump.rename(text)
    for stanza in reversed(control.parse_stanzas(text, path)):
        if f"{path} {stanza.name}" in old.stanzas:
            continue
        for field in reversed(stanza.fields):
            if field.name.lower() not in ("breaks", "conflicts", "replaces"):
                new = bump.rename(text[field.start : field.end])
                text = text[: field.start] + new + text[field.end :]
    return text

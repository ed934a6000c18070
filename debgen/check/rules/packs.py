"""Cut files and their packs, in built packages."""

import posixpath
from collections.abc import Iterator

from debgen.base import names
from debgen.base.wording import few
from debgen.check.build import Build, is_pack_file
from debgen.check.package import Package
from debgen.check.rule import DESIGN, ONE_BUILD, Hit, Hits, Skip, policy, rule
from debgen.check.rules.dependencies import certain_dependencies
from debgen.check.split import GroupPackage
from debgen.formats import faults
from debgen.formats.links import follow, symlinks
from debgen.formats.model import JoinedPack, Member
from debgen.formats.tensilefile import package_of_stored
from debgen.gpus.archmap import ArchMap
from debgen.packs import datafiles
from debgen.packs.interface import LOADER_SONAME

_LAUNCH_FAILS = (
    "A program that launches a kernel on that GPU is stopped, with one line of explanation."
)


def _wanted_packs(build: Build) -> Iterator[tuple[Package, Member, JoinedPack]]:
    """Each pack that a cut file names, as the loader would find it among these packages."""
    for package, member in build.files:
        for pack in member.packs:
            yield package, member, pack


def _holders(build: Build) -> dict[str, Package]:
    return {member.path: package for package, member in build.files if is_pack_file(member)}


def _packs_without_their_file(build: Build) -> Iterator[tuple[Package, Member]]:
    wanted = {pack.path for _, _, pack in _wanted_packs(build)}
    for package, member in build.files:
        if is_pack_file(member) and member.path not in wanted:
            yield package, member


@rule(
    "pack-missing", "error", Build, DESIGN, symptom=_LAUNCH_FAILS,
    fix="Do not remove files, or leave out packages, after `dh_debgen` has run.",
)  # fmt: skip
def pack_missing(build: Build) -> Hits:
    """The GPU code of this file was cut into packs, and one of them is not in the package that
    should have it, or that package is not part of the split."""
    given = {package.name for package in build.packages}
    yield from (split.skip for split in build.splits if split.has_packs and split.lacks_common)
    for package, member, pack in _wanted_packs(build):
        if pack.state != "missing":
            continue
        if pack.is_left_out:  # on purpose, unless the package still promises it
            if pack.target.processor in {target.processor for target in build.promise_of(package)}:
                yield Hit(package.at(member), f"its code for {pack.target} was left out")
            continue
        split = build.split_of(package)
        if pack.package in given:
            yield Hit(package.at(member), f"{pack.package} lacks its pack for {pack.target}")
        elif split and split.meta and pack.package not in split.lacking_names:
            message = f"its pack for {pack.target} is in {pack.package}, which nothing installs"
            yield Hit(package.at(member), message)
        else:
            yield split.skip if split else Skip(f"the packs of {package.name} were not given")
    yield from _missing_behind_links(build)


def _missing_behind_links(build: Build) -> Hits:
    """A kernel file in a group package is reached through a link in the library's."""
    given = {package.name for package in build.packages}
    stored = {(package.name, member.path) for package, member in build.files}
    for package in build.packages:
        read_link = symlinks(package.members)
        for link in package.members:
            holder = package_of_stored(link.link)
            if holder in given and (holder, follow(link.path, read_link).end) not in stored:
                yield Hit(package.at(link), f"{holder} lacks the file that this leads to")


@rule("pack-foreign", "error", Build, DESIGN, fix=ONE_BUILD, symptom=_LAUNCH_FAILS)
def pack_foreign(build: Build) -> Hits:
    """A pack is tied to one build of one file, and the loader refuses any other. This one is from
    another build, file or ISA, or the file that it was cut from is not in these packages."""
    holders = _holders(build)
    for package, member, pack in _wanted_packs(build):
        if pack.state == "foreign":
            place = holders.get(pack.path, package).origin.at(pack.path)
            yield Hit(place, f"{posixpath.basename(member.path)} cannot use it: {pack.cause}")
    unreadable = any(member.error and not is_pack_file(member) for _, member in build.files)
    for package, member in _packs_without_their_file(build):
        split = build.split_of(package)
        if split and split.lacks_common:
            yield split.skip
        elif unreadable:
            yield Skip("a file that may use these packs cannot be read")
        else:
            yield Hit(package.at(member), "no file of these packages uses it")


@rule("pack-damaged", "error", Build, DESIGN, fix=ONE_BUILD, symptom=_LAUNCH_FAILS)
def pack_damaged(build: Build) -> Hits:
    """A pack is cut short, does not match its checksum, or holds code that cannot load. Each
    pack is unpacked in full for this."""
    holders = _holders(build)
    for package, _, pack in _wanted_packs(build):
        if pack.state == "damaged":
            yield Hit(holders.get(pack.path, package).origin.at(pack.path), pack.cause)
    # A group package that is checked by itself has no file to join its packs to.
    for package, member in _packs_without_their_file(build):
        if member.kind == "file" and (cause := _damage(member)):
            yield Hit(package.at(member), cause)


def _damage(member: Member) -> str | None:
    return faults.problem(member) or (None if member.pack else "it is not a pack")


@rule(
    "file-in-wrong-group", "error", Build, DESIGN,
    fix="Install everything into the library's own package, and let `dh_debgen` divide it.",
)  # fmt: skip
def file_in_wrong_group(build: Build) -> Hits:
    """A machine installs only the group packages for its GPUs. This pack or per-ISA data file is in
    another package than the one for its ISA, or this file is for every GPU and is in one group
    package. With all group packages installed nothing shows; a machine with only its own lacks the
    file."""
    holders, named = _holders(build), set()
    for _, _, pack in _wanted_packs(build):
        holder = holders.get(pack.path)
        if holder and holder.name != pack.package:
            named.add(pack.path)
            yield Hit(holder.origin.at(pack.path), f"it belongs in {pack.package}")
    for split in (split for split in build.splits if split.has_packs):
        for part in split.group_packages:
            for member in part.package.members:
                fault = _misplacement(build.archmap, part, member)
                if fault and member.path not in named:
                    yield Hit(part.package.at(member), fault)


def _misplacement(archmap: ArchMap, part: GroupPackage, member: Member) -> str | None:
    if part.group is None or member.kind == "directory":
        return None
    if member.path.startswith(("usr/share/doc/", "usr/share/lintian/", "usr/share/bug/")):
        return None
    if is_pack_file(member):
        targets = [member.pack.target] if member.pack else []
    elif package_of_stored(member.path):
        targets = [member.named_target] if member.named_target else []
    elif not (targets := list(datafiles.targets_of(member.path, archmap))):
        return "it is for every GPU, so it belongs in -common"
    if others := [target for target in targets if target.processor not in part.group.processors]:
        return f"it is for {few(others)}, which is not in group {part.group.name}"
    return None


@rule(
    "loader-dependency-missing", "error", Build, policy("3.5"), policy("8.6.1"),
    fix="Keep `${shlibs:Depends}` in the stanza, and let `dh_shlibdeps` read this file.",
)  # fmt: skip
def loader_dependency_missing(build: Build) -> Hits:
    """A file whose GPU code was cut out links the loader, `libamdgpu-packs.so.1`, and does not
    start without it."""
    for package, member in build.files:
        # hipBLASLt has no stub, and links the loader for its kernel files.
        links_loader = LOADER_SONAME in member.needed
        if member.stub and not links_loader:
            yield Hit(package.at(member), f"it is cut, but does not link {LOADER_SONAME}")
        elif links_loader and names.LOADER_PACKAGE not in certain_dependencies(build, package):
            message = f"{package.name} needs {names.LOADER_PACKAGE}, for {member.path}"
            yield Hit(package.place("Depends"), message)


@rule(
    "replaces-missing", "error", Build, policy("7.6.1"), DESIGN,
    fix="Run `debgen generate`, which writes both fields.",
)  # fmt: skip
def replaces_missing(build: Build) -> Hits:
    """Packs and data files keep their paths when they move to a group package. Without Breaks and
    Replaces on the versions before the split, dpkg refuses to unpack the group package in an
    upgrade."""
    for split in (split for split in build.splits if split.has_packs and build.was_unsplit(split)):
        for package in (part.package for part in split.group_packages):
            if not any(member.pack for member in package.members):
                continue
            # A converted group package must not break Debian's own package.
            for field in ("Replaces",) if package.is_converted else ("Breaks", "Replaces"):
                if not package.upper_bound(split.base, field):
                    wanted = f"{field}: {split.base} (<< FIRST-SPLIT-VERSION~)"
                    yield Hit(package.place(field), f'{package.name} needs "{wanted}"')


@rule("debug-pack-wrong", "warning", Build, DESIGN, fix=ONE_BUILD)
def debug_pack_wrong(build: Build) -> Hits:
    """The device debug information of a pack is in the `-dbgsym` package beside its own. That lacks
    it, though the file's other ISAs have theirs, or has one that is damaged or from another build.
    Programs still run, but their kernels cannot be debugged."""
    debug = {p.name: p for p in build.packages if p.is_debug}
    files = {(p.name, m.path): m for p in debug.values() for m in p.members if is_pack_file(m)}
    paths = {path for _, path in files}
    for stub in (member.stub for _, member in build.files if member.stub):
        expected = {pack: f"{stub.debug_directory}/{pack.debug_file}" for pack in stub.packs}
        if paths.isdisjoint(expected.values()):
            continue  # The code was compiled without -g, or the packs keep that information.
        for pack, path in expected.items():
            # convert puts -gpu in the name where Debian's own -dbgsym package still fits.
            converted = debug.get(names.dbgsym(f"{pack.package}-gpu"))
            package = converted or debug.get(names.dbgsym(pack.package))
            if package is None:
                continue
            file = files.get((package.name, path))
            if file is None:
                yield Hit(package.origin.at(path), "it is missing")
            elif cause := _damage(file):
                yield Hit(package.at(file), cause)
            elif file.pack and (file.pack.id, file.pack.target) != (stub.id, pack.target):
                yield Hit(package.at(file), "it belongs to another build, file or ISA")

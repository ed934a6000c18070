"""Paths, links and the list of groups in built packages."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import combinations

from debgen.base.errors import UserError
from debgen.base.wording import few
from debgen.check.build import Build
from debgen.check.package import Package, text_of
from debgen.check.rule import DESIGN, ONE_BUILD, Hit, Hits, Place, policy, rule
from debgen.check.split import GroupPackage, SplitPackages
from debgen.formats.links import follow
from debgen.formats.model import Member
from debgen.formats.tensilefile import package_of_stored
from debgen.packs import manifest

Files = Mapping[str, str | None]  # by path: a link's text, or None for anything else


def _apart(one: Package, other: Package) -> bool:
    """Whether dpkg never has the files of both."""
    for a, b in ((one, other), (other, one)):
        aliases = {b.name, *b.related_names("Provides")}
        if any(r.name in aliases and not r.operator for r in a.related("Conflicts", "Replaces")):
            return True
    return one.name == other.name


@rule(
    "path-in-two-packages", "error", Build, policy("7.6.1"),
    fix="Install each file into one package only.",
)  # fmt: skip
def path_in_two_packages(build: Build) -> Hits:
    """dpkg refuses to install two packages that have the same file."""
    yield from build.partial()
    owners = defaultdict(list)
    for package in build.packages:
        for member in (member for member in package.members if member.kind != "directory"):
            owners[member.path].append(package)
    shared = defaultdict(list)
    for path, packages in owners.items():
        for pair in combinations(packages, 2):
            shared[pair].append(path)
    for (first, second), paths in shared.items():
        if not _apart(first, second):
            more = f", with {len(paths) - 1:,} more" if paths[1:] else ""
            yield Hit(second.origin.at(paths[0]), f"it is also in {first.name}{more}")


def _follow(files: Files, path: str) -> tuple[str, bool]:
    """Where a path leads through every link, and whether something is there."""
    end = follow(path, files.get).end
    return (path, False) if end is None else (end, not end or end in files)


def _installed(split: SplitPackages, part: GroupPackage, shared: list[Package]) -> Files:
    """The files of a machine that has this group package alone."""
    package = part.package
    links = {}
    if not split.has_packs:
        # A split by hand links its copy into place. Only running its scripts would show how.
        links = {m.path.replace(f"/{part.suffix}/", "/", 1): f"/{m.path}" for m in package.members}
    members = (member for one in (*shared, package) for member in one.members)
    return links | {m.path: m.link if m.kind == "symlink" else None for m in members}


def _dangles(member: Member, files: Files, machines: Iterable[Files], *, is_shared: bool) -> bool:
    """Whether a link is certain to lead nowhere. It may also lead into another source's package."""
    # A link to a group's kernel file dangles on purpose. pack-missing judges it.
    if member.kind != "symlink" or package_of_stored(member.link):
        return False
    end, exists = _follow(files, member.path)
    if exists:
        return False
    into_a_group = re.search(r"/gfx\d[^/]*/", end) is not None
    to_a_library_beside = is_shared and "/" not in member.link and ".so" in member.link
    works_with_another_group = any(_follow(other, member.path)[1] for other in machines)
    return into_a_group or to_a_library_beside or works_with_another_group


@rule(
    "dangling-link", "error", Build, policy("8.1"), policy("8.4"), DESIGN,
    fix="Point the link at the library's usual path, and install what it needs into the library's "
    "package.",
)  # fmt: skip
def dangling_link(build: Build) -> Hits:
    """A machine may have any one group package alone. With this one, a link leads nowhere."""
    shared = [p for p in build.packages if p.name not in build.group_packages and not p.is_debug]
    yield from build.partial()
    for split in build.splits:
        machines = {part.package: _installed(split, part, shared) for part in split.group_packages}
        broken: dict[tuple[Place, str], list[str]] = {}
        for package, files in machines.items():
            for owner in [package] if split.lacks_common else [*shared, package]:
                for member in owner.members:
                    if _dangles(member, files, machines.values(), is_shared=owner is not package):
                        broken.setdefault((owner.at(member), member.link), []).append(package.name)
        for (place, link), group_packages in broken.items():
            yield Hit(place, f"-> {link} leads nowhere with {' or '.join(group_packages)} alone")


def _group_list_faults(split: SplitPackages, text: str) -> Iterator[str]:
    listed = manifest.parse_groups(text)
    for part in split.group_packages:
        name, declared = part.package.name, set(part.package.declared)
        if part.suffix not in listed:
            yield f"it does not list {part.suffix}"
        elif declared and (differing := declared ^ set(listed[part.suffix])):
            yield f"it differs from {name} in {few(sorted(differing))}"
    built = {*(part.suffix for part in split.group_packages), *split.absent}
    if split.meta and (extra := [group for group in listed if group not in built]):
        yield f"it lists {few(extra)}, which {split.base} does not bring"


def _packs_file_faults(split: SplitPackages, common: Package) -> Iterator[Hit]:
    file = split.packs_file
    if file is None:
        path = f"{manifest.DIRECTORY}/{split.base}/*/{manifest.PACKS_FILE}"
        yield Hit(common.origin.at(path), "it is missing")
        return
    try:
        manifest.parse_common_targets(text_of(file), file.path)
    except UserError as error:
        yield Hit(common.at(file), f"it is {error.cause}")


@rule("group-list-wrong", "error", Build, DESIGN, fix=ONE_BUILD)
def group_list_wrong(build: Build) -> Hits:
    """The `groups` file in `-common` says which group packages there are, and for which ISAs. Users
    are told from it what to install, and the builds of dependants take their relations from it. The
    file `packs` beside it lists the ISAs that `-common` holds."""
    for split in (split for split in build.splits if split.has_packs):
        if split.lacks_common:
            yield split.skip
        if split.common is None:
            continue
        directory = f"{manifest.DIRECTORY}/{split.base}"
        pattern = f"{directory}/*/{manifest.GROUPS_FILE}"
        lists = [member for member in split.common.members if fnmatchcase(member.path, pattern)]
        if not lists:
            yield Hit(split.common.origin.at(pattern), "it is missing")
        for member in lists:
            for fault in _group_list_faults(split, text_of(member)):
                yield Hit(split.common.at(member), fault)
        yield from _packs_file_faults(split, split.common)

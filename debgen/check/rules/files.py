"""Paths, links and host code in built packages."""

import posixpath
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import combinations

from debgen.base.errors import UserError
from debgen.check.build import Build, at, manifests
from debgen.check.package import Package, text_of
from debgen.check.rule import DESIGN, Hit, Hits, Place, few, policy, reject_faq, rule
from debgen.check.split import SplitPackages, VariantPackage
from debgen.formats.links import follow
from debgen.formats.model import Member
from debgen.packs import manifest

Files = Mapping[str, str | None]  # by path: a link's text, or None for anything else


def _apart(one: Package, other: Package) -> bool:
    """Whether dpkg never has the files of both."""
    for a, b in ((one, other), (other, one)):
        aliases = {b.name, *b.related_names("Provides")}
        if any(r.name in aliases and not r.operator for r in a.related("Conflicts", "Replaces")):
            return True
    return one.name == other.name


def _shared(owners: Mapping[str, list[Package]]) -> dict[tuple[Package, Package], list[str]]:
    pairs: dict[tuple[Package, Package], list[str]] = {}
    for key, packages in owners.items():
        for pair in combinations(dict.fromkeys(packages), 2):
            pairs.setdefault(pair, []).append(key)
    return {pair: keys for pair, keys in pairs.items() if not _apart(*pair)}


def _manifest_links(package: Package) -> Iterator[tuple[Place, str, str]]:
    """Each link that activating a variant of the rebuild method makes: its path and its target."""
    for member, parsed in manifests(package):
        for link in parsed.links:
            yield package.origin.at(member.path, link.line), link.path.lstrip("/"), link.target


@rule(
    "path-in-two-packages", "error", Build, policy("7.6.1"),
    fix="Put a per-GPU file below its group's directory, and a shared one in `-common`.",
)  # fmt: skip
def path_in_two_packages(build: Build) -> Hits:
    """dpkg refuses to install two packages that have the same file. And where a package has a file
    or directory at the place of a variant's link, `update-alternatives` makes no link."""
    yield from build.partial()
    owners: dict[str, list[Package]] = {}
    for package in build.packages:
        for member in (member for member in package.members if member.kind != "directory"):
            owners.setdefault(member.path, []).append(package)
    for (first, second), paths in _shared(owners).items():
        more = f", with {len(paths) - 1:,} more" if paths[1:] else ""
        yield Hit(second.origin.at(paths[0]), f"it is also in {first.name}{more}")
    links = {link for v in build.variants.values() for _, link, _ in _manifest_links(v.package)}
    for package, member in build.files():
        if member.path in links:
            yield Hit(at(package, member), "the link to the active variant belongs here")


@rule(
    "build-id-in-two-packages", "error", Build, policy("7.6.1"),
    fix="Build the file once for each group, or ship it once, in `-common`.",
)  # fmt: skip
def build_id_in_two_packages(build: Build) -> Hits:
    """Two packages have the same binary. Between variants this means that one group's build was
    packed twice. Debug files are named by build ID, so the `-dbgsym` packages clash too."""
    yield from build.partial()
    owners: dict[str, list[Package]] = {}
    paths = {}
    for package, member in build.files():
        if member.binary and member.binary.elf and (build_id := member.binary.elf.build_id):
            owners.setdefault(build_id, []).append(package)
            paths[package, build_id] = member.path
    for (first, second), ids in _shared(owners).items():
        for build_id in ids:
            place = second.origin.at(paths[second, build_id])
            yield Hit(place, f"build ID {build_id} is also in {first.name}")


def _follow(files: Files, path: str) -> tuple[str, bool]:
    """Where a path leads through every link, and whether something is there."""
    end = follow(path, files.get).end
    return (path, False) if end is None else (end, not end or end in files)


def _installed(split: SplitPackages, variant: VariantPackage, shared: list[Package]) -> Files:
    """The files of a machine that has this variant alone, activated."""
    package = variant.package
    links = {link: target for _, link, target in _manifest_links(package)}
    scripts = (p.script("postinst") for p in split.packages)
    if not any(manifests(package)) and any("alternatives" in script for script in scripts):
        # Made by hand. Reading the script would take running it, so trust it to link each file.
        links = {variant.public_path(m.path): f"/{m.path}" for m in package.members}
    members = (member for one in (*shared, package) for member in one.members)
    return links | {m.path: m.link if m.kind == "symlink" else None for m in members}


def _dangles(member: Member, files: Files, machines: Iterable[Files], *, is_shared: bool) -> bool:
    """Whether a link is certain to lead nowhere. It may also lead into another source's package."""
    if member.kind != "symlink":
        return False
    end, exists = _follow(files, member.path)
    if exists:
        return False
    into_a_group = re.search(r"/gfx\d[^/]*/", end) is not None
    to_a_library_beside = is_shared and "/" not in member.link and ".so" in member.link
    return into_a_group or to_a_library_beside or any(_follow(m, member.path)[1] for m in machines)


@rule(
    "dangling-link", "error", Build, policy("8.1"), policy("8.4"), DESIGN,
    fix="Point the link at the library's public path, and ship every linked file in every variant.",
)  # fmt: skip
def dangling_link(build: Build) -> Hits:
    """A machine may have any one variant alone. With this one, a link leads nowhere, or a link of
    its manifest cannot be made because no package has the directory for it."""
    shared = [p for p in build.packages if p.name not in build.variants and not p.is_debug]
    for split in build.splits:
        if split.is_partial:
            yield split.skip
        machines = {v.package: _installed(split, v, shared) for v in split.variants}
        broken: dict[tuple[Place, str], list[str]] = {}
        for package, files in machines.items():
            for place, link, target in _manifest_links(package):
                if not _follow(files, target)[1]:
                    yield Hit(place, f"/{link} would point to {target}, which is missing")
                elif not split.lacks_common and not _follow(files, posixpath.dirname(link))[1]:
                    yield Hit(place, f"no package has the directory of /{link}")
            for owner in [package] if split.lacks_common else [*shared, package]:
                for member in owner.members:
                    if _dangles(member, files, machines.values(), is_shared=owner is not package):
                        broken.setdefault((at(owner, member), member.link), []).append(package.name)
        for (place, link), variants in broken.items():
            yield Hit(place, f"-> {link} leads nowhere with {' or '.join(variants)} alone")


@rule(
    "rpath", "error", Build, reject_faq("rpath"), DESIGN,
    fix="Configure with `-DCMAKE_SKIP_INSTALL_RPATH=ON`.",
)  # fmt: skip
def rpath(build: Build) -> Hits:
    """A search path into a group's directory passes the selector by and ties the file to one
    variant. One outside `/usr/lib`, such as `/opt/rocm/lib` or the build tree, loads libraries that
    no package controls. One that only repeats a standard directory is a warning. Private
    directories below `/usr/lib`, also through `$ORIGIN`, are accepted."""
    for package, member in build.files():
        elf = member.binary.elf if member.binary else None
        own = build.variants.get(package.name)
        for entry in dict.fromkeys((*elf.rpath, *elf.runpath)) if elf else ():
            origin = "/" + posixpath.dirname(member.path)
            path = posixpath.normpath(origin.join(re.split(r"\$ORIGIN\b|\$\{ORIGIN\}", entry)))
            group = re.match(r"/usr/lib/[^/]+/(gfx\d[^/]*)", path)
            if group and not (own and own.suffix == group[1]):
                yield Hit(at(package, member), f'"{entry}" leads into variant {group[1]}')
            elif "ORIGIN" in entry and path.startswith("/usr/"):
                continue
            elif re.fullmatch(r"(/usr)?/lib(64|/[^/]+-linux-[^/]+)?", path):
                yield Hit(at(package, member), f'"{entry}" is searched anyway', "warning")
            elif not path.startswith(("/usr/lib/", "/usr/libexec/", "/lib/")):
                yield Hit(at(package, member), f'"{entry}" is outside /usr/lib')


def _denied_to_users(member: Member) -> str | None:
    if member.kind == "directory":
        return None if member.mode & stat.S_IXOTH else "enter"
    # A set-ID program may be meant for one group.
    if member.kind != "file" or member.mode & (stat.S_ISUID | stat.S_ISGID):
        return None
    if not member.mode & stat.S_IROTH:
        return "read"
    return "run" if member.mode & stat.S_IXUSR and not member.mode & stat.S_IXOTH else None


@rule(
    "file-for-root-only", "error", Build, policy("10.9"),
    fix="Let `dh_fixperms` set the modes, and do not change them afterwards.",
)  # fmt: skip
def file_for_root_only(build: Build) -> Hits:
    """In a split, or a package with GPU code, this path below `/usr` is closed to ordinary users.
    The library then works for root alone, so a test as root passes."""
    judged = {package for split in build.splits for package in split.packages}
    judged |= {package for package, member in build.files() if member.bundles or member.pack}
    for package, member in build.files():
        is_public = package in judged and member.path.partition("/")[0] == "usr"
        if is_public and (verb := _denied_to_users(member)):
            message = f"its mode is {member.mode:04o}, so users cannot {verb} it"
            yield Hit(at(package, member), message)


def _is_debgens(split: SplitPackages) -> bool:
    """Whether debgen made it. A split by hand has no such files, and needs none."""
    members = (member for package in split.packages for member in package.members)
    return split.has_packs or any(m.path.startswith(f"{manifest.DIRECTORY}/") for m in members)


def _group_list_faults(split: SplitPackages, text: str) -> Iterator[str]:
    listed = manifest.parse_groups(text)
    for variant in split.variants:
        name, declared = variant.package.name, set(variant.package.declared)
        if variant.suffix not in listed:
            yield f"it does not list {variant.suffix}"
        elif declared and (differing := declared ^ set(listed[variant.suffix])):
            yield f"it differs from {name} in {few(sorted(differing))}"
    built = {*(variant.suffix for variant in split.variants), *split.absent}
    if split.meta and (extra := [group for group in listed if group not in built]):
        yield f"it lists {few(extra)}, which {split.base} does not bring"


def _packs_file_faults(split: SplitPackages, common: Package) -> Iterator[Hit]:
    file = split.packs_file
    if file is None:
        path = f"{manifest.DIRECTORY}/{split.base}/*/{manifest.PACKS_FILE}"
        yield Hit(common.origin.at(path), "it is missing")
        return
    try:
        manifest.parse(text_of(file), file.path)
    except UserError as error:
        yield Hit(at(common, file), f"it is {error.cause}")


@rule(
    "group-list-wrong", "error", Build, DESIGN,
    fix="Rebuild from a clean tree, and take all packages from one build.",
)  # fmt: skip
def group_list_wrong(build: Build) -> Hits:
    """The `groups` file in `-common` says which variants there are, and for which ISAs. Users are
    told from it what to install, and the builds of dependants take their relations from it.
    With packs, the file `packs` beside it says so, and lists the ISAs that `-common` holds."""
    for split in filter(_is_debgens, build.splits):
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
                yield Hit(at(split.common, member), fault)
        if split.has_packs:
            yield from _packs_file_faults(split, split.common)

"""Built variants, each with its own copy of the library, and the selector that activates one."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from debgen.base import names
from debgen.base.errors import UserError
from debgen.base.names import GPU_FIELD
from debgen.check.build import Build, at
from debgen.check.package import Package, text_of
from debgen.check.rule import DESIGN, Hit, Hits, Place, few, policy, rule
from debgen.check.split import SplitPackages, VariantPackage
from debgen.formats.model import Member
from debgen.packs import manifest

_REBUILD = (
    "Run `debgen generate` and rebuild from a clean tree. Change no package after `dh_install`."
)
_CRLF = "it has CRLF line ends, so it does not work"
# clang derives these names from the command line, so they differ with the ISA list.
_PER_BUILD_SYMBOL = re.compile(r"__hip_(?:cuid|gpubin_handle|fatbin(?:_wrapper)?)_[0-9a-f]+")


def selector_triplet(split: SplitPackages) -> str | None:
    """The triplet in the selector's paths, if any part of the split shows that it has one."""
    directories = f"(?:{names.SELECTOR_DIRECTORY}|{manifest.DIRECTORY})"
    pattern = rf"{directories}/{re.escape(split.base)}/([^/\s]+)/(?:select\b|[^/\s]+\.manifest)"
    for package in split.packages:
        for text in (package.script("postinst"), *(member.path for member in package.members)):
            if match := re.search(pattern, text):
                return match[1]
    return None


def _selected_splits(build: Build) -> Iterator[tuple[SplitPackages, str]]:
    for split in build.splits:
        # Parts of both methods are for methods-mixed.
        if not split.has_packs and (triplet := selector_triplet(split)):
            yield split, triplet


@rule("selector-incomplete", "error", Build, DESIGN, fix=_REBUILD)
def selector_incomplete(build: Build) -> Hits:
    """The selector in `-common` links the library's public path to one variant. It needs
    maintainer scripts and a trigger that run it on each installation and removal,
    and a udev rule and a unit that run it when the GPU changes. Without one of them a machine has
    no library, or one that is for another GPU."""
    for split, triplet in _selected_splits(build):
        selector = names.selector_path(split.base, triplet)
        for variant in split.variants:
            needs = {"postinst": selector, "prerm": "update-alternatives"}
            yield from _scripts_lacking(variant.package, needs)
        if split.common:
            trigger = f"interest-noawait /{manifest.DIRECTORY}/{split.base}"
            needs = {"postinst": selector, "prerm": selector, "triggers": trigger}
            yield from _scripts_lacking(split.common, needs)
            yield from _files_lacking(split.common, split.base, triplet)
        else:
            yield split.skip


def _scripts_lacking(package: Package, needs: Mapping[str, str]) -> Iterator[Hit]:
    for name, text in needs.items():
        if not package.script(name):
            yield Hit(package.place(), f"{package.name} has no {name}")
        elif name in package.crlf_scripts:
            yield Hit(package.origin.at(f"DEBIAN/{name}"), _CRLF)
        elif text not in re.sub(r"(?m)^\s*#.*", "", package.script(name)):
            yield Hit(package.origin.at(f"DEBIAN/{name}"), f'it lacks "{text}"')


def _files_lacking(common: Package, base: str, triplet: str) -> Iterator[Hit]:
    files = {member.path: member for member in common.members if member.size}
    selector = names.selector_path(base, triplet)
    if selector not in files:
        yield Hit(common.origin.at(selector), "it is missing or empty")
    elif not files[selector].mode & 0o100:
        yield Hit(common.origin.at(selector), "it is not executable")
    elif "\r\n" in text_of(files[selector]):
        yield Hit(common.origin.at(selector), _CRLF)
    for what, suffix in (("udev rule", ".rules"), ("systemd unit", ".service")):
        if not any(fnmatchcase(path, f"*amdgpu-variants-*{suffix}") for path in files):
            yield Hit(common.place(), f"{common.name} has no {what} for the selector")


@rule("manifest-mismatch", "error", Build, DESIGN, fix=_REBUILD)
def manifest_mismatch(build: Build) -> Hits:
    """The selector learns from a variant's manifest which GPUs it serves and which links to make.
    If that is missing, differs from `X-ROCm-GPU-Architecture` or leaves out a library, the selector
    activates the wrong variant, or only part of one, and gives no warning."""
    for split, _ in _selected_splits(build):
        for variant in split.variants:
            package = variant.package
            members = [member for member in package.members if manifest.is_manifest(member.path)]
            if not members:
                yield Hit(package.place(), f"{package.name} has no manifest for the selector")
            for member in members:
                for fault in _manifest_faults(variant, member):
                    yield Hit(at(package, member), fault)


def _manifest_faults(variant: VariantPackage, member: Member) -> Iterator[str]:
    package = variant.package
    try:
        parsed = manifest.parse(text_of(member), member.path)
    except UserError as error:
        yield f"it is {error.cause}"
        return
    named = posixpath.basename(member.path).removesuffix(manifest.SUFFIX)
    if others := {parsed.group, named} - {variant.suffix}:
        yield f"it is for group {few(sorted(map(str, others)))}"
    if package.declared and (differing := set(parsed.targets) ^ set(package.declared)):
        yield f"it differs from {GPU_FIELD} in {few(sorted(differing))}"
    linked = tuple(f"{link.target}/" for link in parsed.links)
    for file in package.members:
        elf = file.binary.elf if file.binary else None
        # Programs load a library by its SONAME, whatever its file is called.
        if elf and elf.soname:
            path = f"/{posixpath.dirname(file.path)}/{elf.soname}"
            shipped = any(f"/{other.path}" == path for other in package.members)
            if shipped and not f"{path}/".startswith(linked):
                yield f"it has no link to {path}"


def _library_copies(split: SplitPackages) -> dict[str, dict[Place, frozenset[str]]]:
    """For each library's public path, what each variant's copy of it exports."""
    libraries: dict[str, dict[Place, frozenset[str]]] = {}
    for variant in split.variants:
        for member in variant.package.members:
            elf = member.binary.elf if member.binary else None
            if elf and elf.type == "shared":
                exports = {name for name in elf.exports if not _PER_BUILD_SYMBOL.fullmatch(name)}
                exports |= {f"the SONAME {elf.soname}"} if elf.soname else set()
                copies = libraries.setdefault(variant.public_path(member.path), {})
                copies[at(variant.package, member)] = frozenset(exports)
    return libraries


@rule(
    "variant-symbols-differ", "error", Build, policy("8.1"), policy("8.6"),
    fix="Build the same host code for every group, or hide the symbols that depend on the ISA.",
)  # fmt: skip
def variant_symbols_differ(build: Build) -> Hits:
    """A program is linked against one variant and runs with any other, so all must export the same
    symbols under one SONAME. The `__hip_cuid_*` symbols that clang makes up are ignored."""
    for split in build.splits:
        if split.lacks_variants:
            yield split.skip
        for copies in _library_copies(split).values():
            # What most variants export counts as right.
            expected = Counter(copies.values()).most_common(1)[0][0]
            model = next(place.package for place, found in copies.items() if found == expected)
            for place, exports in copies.items():
                for verb, odd in (("lacks", expected - exports), ("adds", exports - expected)):
                    if odd:
                        yield Hit(place, f"beside {model}, it {verb} {few(sorted(odd), 3)}")

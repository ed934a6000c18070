"""The GPU code of linked files in built packages."""

import posixpath
from collections.abc import Iterator

from debgen.base import names
from debgen.base.names import GPU_FIELD
from debgen.base.wording import COMPRESSED_BUNDLES_SYMPTOM, MISSING_CODE_SYMPTOM, counted, few
from debgen.check.build import Build, is_fat, is_pack_file, supported_targets, targets_in
from debgen.check.package import Package
from debgen.check.rule import DESIGN, RUNTIME, Hit, Hits, Severity, Skip, reject_faq, rule
from debgen.check.source import Source
from debgen.check.subject import Packages
from debgen.formats import faults
from debgen.formats.model import Member
from debgen.formats.target_id import BUNDLE_FORMATS, Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs import coverage, requirements
from debgen.gpus.needs.unit import kernel_file_fault


def _expected(build: Build, package: Package) -> tuple[Target, ...]:
    """The ISAs that a package without the field was probably built for: the split's, or else those
    of debian/rules or of the libraries beside it."""
    if part := build.group_packages.get(package.name):
        own = part.group.processors if part.group else ()
        return tuple(target for target in build.listed if target.processor in own)
    of_splits: list[Target] = []
    for split in build.splits:
        if split.meta:
            all_declare = all(part.package.declared for part in split.group_packages)
            is_known = all_declare and not split.is_partial
            of_splits += split.declared if is_known else split.meta.declared
    beside = (t for p in build.packages if p.name not in build.group_packages for t in p.declared)
    return tuple(dict.fromkeys(of_splits)) or build.listed or tuple(dict.fromkeys(beside))


def _no_list(package: Package) -> Skip:
    return Skip(f"{package.name} has no {GPU_FIELD}, and no source or library gives its ISA list")


def _unreadable(build: Build) -> Iterator[Skip]:
    if paths := [member.path for _, member in build.files if member.error]:
        yield Skip(f"{few(paths, 3)} cannot be read")


def _promised(build: Build, package: Package, member: Member) -> dict[Target, Severity]:
    """What a file must have code for, and how sure that is."""
    if promise := build.promise_of(package):
        return dict.fromkeys(promise, "error")
    files = filter(is_fat, package.members) if package.name in build.group_packages else [member]
    promised: dict[Target, Severity] = dict.fromkeys(_expected(build, package), "warning")
    return promised | dict.fromkeys(targets_in(files), "error")


@rule(
    "bundle-lacks-isa", "error", Build, RUNTIME,
    fix="Make the build system pass the ISA list to every HIP source: look for a target with its "
    "own `--offload-arch`, or a CMake file that sets `GPU_TARGETS` or `AMDGPU_TARGETS` itself.",
    symptom=MISSING_CODE_SYMPTOM,
)  # fmt: skip
def bundle_lacks_isa(build: Build) -> Hits:
    """A file has one bundle of GPU code for each source file, and a GPU needs its code in every one
    of them. These lack an ISA that `X-ROCm-GPU-Architecture` promises or that the file's other
    bundles have. A package without the field, such as `-tests`, is held to the ISAs of the split,
    of `debian/rules` or of the library beside it. That is a warning. So is code that loads only
    with `HSA_XNACK=1`."""
    yield from _unreadable(build)
    for package, member in build.files:
        if not is_fat(member):
            continue
        if not (build.promise_of(package) or _expected(build, package)):
            yield _no_list(package)
        needed = requirements.units(build.archmap, [member])
        lacking: dict[tuple[str, Severity], list[Target]] = {}
        xnack_only = []
        for gpu, severity in _promised(build, package, member).items():
            answer = coverage.answer(build.archmap, needed, gpu)
            if answer.needs_xnack:
                xnack_only.append(gpu)
            # Code that is there, but spoilt, is for gpu-code-damaged and the rules on packs.
            for gap in (gap for gap in answer.gaps if not gap.defects):
                where = f"{gap.missing} of {gap.bundles} bundles"
                lacking.setdefault((where, severity), []).append(gpu)
        if xnack_only:
            message = f"the code for {few(xnack_only, 20)} loads only with HSA_XNACK=1"
            yield Hit(package.at(member), message, "warning")
        for (where, severity), gpus in lacking.items():
            yield Hit(package.at(member), f"no code for {few(gpus, 20)} in {where}", severity)


def _allowed(build: Build, package: Package) -> set[str] | None:
    """The processors that a package may have code for, where something limits them."""
    promised = {target.processor for target in build.promise_of(package)}
    part = build.group_packages.get(package.name)
    if part and part.group:
        in_group = set(part.group.processors)
        return in_group & promised if promised else in_group
    return promised or None


def _outside(
    archmap: ArchMap, members: list[Member], allowed: set[str]
) -> dict[tuple[str, bool], list[Target]]:
    """The targets that are not allowed, by linked file or directory and by whether it is code."""
    # Kernel files are tuned for single ISAs, also where the linked code is generic.
    with_members = allowed | {isa for name in allowed for isa in archmap.members(name)}
    found: dict[tuple[str, bool], list[Target]] = {}
    for member in members:
        path, processors = member.path, allowed
        if not is_fat(member):
            path, processors = f"{posixpath.dirname(path)}/", with_members
        for target in targets_in([member]):
            if target.processor not in processors:
                found.setdefault((path, bool(member.binary)), []).append(target)
    return found


@rule(
    "unexpected-isa", "error", Build, DESIGN,
    fix="Pass the list as both `GPU_TARGETS` and `AMDGPU_TARGETS`, after all other flags, and look "
    "for a target that hipcc compiles with no `--offload-arch`.",
)  # fmt: skip
def unexpected_isa(build: Build) -> Hits:
    """The package has code or data for an ISA that is outside its group or its
    `X-ROCm-GPU-Architecture`. Either CMake ignored the list and used upstream's, or hipcc got no
    target and added gfx906 or the build machine's GPU, which also makes the build irreproducible.
    This is a warning for a data file with no code in it, and for a package without the field, which
    is held to the same list as in `bundle-lacks-isa`."""
    yield from _unreadable(build)
    for package in (p for p in build.packages if not p.is_debug and targets_in(p.members)):
        allowed = _allowed(build, package)
        is_certain = allowed is not None
        if allowed is None:
            allowed = {target.processor for target in _expected(build, package)}
        if not (is_certain or allowed):
            if supported_targets(package):
                yield _no_list(package)
            continue
        split = build.split_of(package)
        # The add-on moves per-ISA files by their names; file-in-wrong-group judges that.
        members = [m for m in package.members if is_fat(m) or not (split and split.has_packs)]
        members = [member for member in members if not member.pack]
        for (path, is_code), extra in _outside(build.archmap, members, allowed).items():
            if is_certain or is_code:
                message = f"it has {'code' if is_code else 'data'} for {few(extra, 20)}"
                severity: Severity = "error" if is_code and is_certain else "warning"
                yield Hit(package.origin.at(path), message, severity)


@rule(
    "gpu-architecture-field-missing", "error", Build, DESIGN,
    fix=f"Add `XB-{GPU_FIELD}` to the stanza, with the ISAs that the package is built for.",
)  # fmt: skip
def gpu_architecture_field_missing(build: Build) -> Hits:
    """Without `X-ROCm-GPU-Architecture` nothing says, before the download, which GPUs a package
    serves. It is an error in a split, and info for an unsplit library."""
    metas = [split.meta for split in build.splits]
    for package in (package for package in build.packages if not package.words):
        if package.name in build.group_packages or package in metas:
            yield Hit(package.place(), f"{package.name} does not list its ISAs")
        elif package.name.endswith(names.COMMON_SUFFIX):
            continue  # It serves no GPU without a group package.
        elif package.get("Section").endswith("libs") and (targets := supported_targets(package)):
            listed = coverage.listed(build.archmap, targets)
            yield Hit(package.place(), f"{package.name} has code for {listed}", "info")


@rule(
    "empty-variant", "error", Build, reject_faq("Package Content"),
    fix="Check that the group's build ran and that its files are installed into this package.",
)  # fmt: skip
def empty_group_package(build: Build) -> Hits:
    """A group package has no GPU code and no per-ISA data, so it can run nothing on its GPUs."""
    for name, part in build.group_packages.items():
        members = part.package.members
        if not targets_in(members) and not any(member.error for member in members):
            yield Hit(part.package.place(), f"{name} has no GPU code")


@rule(
    "gpu-code-damaged", "error", Build, RUNTIME,
    fix="Keep `dh_strip` and `dh_dwz` away from `.hsaco` and `.co` files, and rebuild.",
)  # fmt: skip
def gpu_code_damaged(build: Build) -> Hits:
    """A binary cannot be read, or a code object in it cannot load: it is cut short, spoilt by
    strip, or built for another ISA than its label or file name says."""
    for package, member in build.files:
        if is_pack_file(member):
            continue  # It is for pack-damaged.
        cause = faults.problem(member)
        if member.size:  # An empty one is for isa-data-empty.
            cause = cause or kernel_file_fault(build.archmap, member)
        if cause:
            yield Hit(package.at(member), cause)


@rule(
    "bundle-format-unreadable", "error", Build, RUNTIME,
    fix="Build without `--offload-compress`, or choose an older format with "
    "`COMPRESSED_BUNDLE_FORMAT_VERSION` in the environment.",
)  # fmt: skip
def bundle_format_unreadable(build: Build) -> Hits:
    """The compiler wrote bundles in a format that is newer than the HIP runtime that the package
    links, so no GPU finds any code in them."""
    yield from _unreadable(build)
    for package, member in build.files:
        formats = {b.format for b in member.bundles if b.format in BUNDLE_FORMATS} - {"plain"}
        if formats and (unreadable := sorted(formats - set(build.suite.bundles))):
            runtime = f"HIP {build.suite.hip} of {build.suite.name}"
            yield Hit(package.at(member), f"{runtime} cannot read {few(unreadable)} bundles")


@rule(
    "compressed-bundles-abort", "error", Packages, RUNTIME,
    fix="Drop `--offload-compress`. Packs make the code smaller still, and hand the runtime plain "
    "bundles: add `dh-sequence-debgen` to Build-Depends.",
    symptom=COMPRESSED_BUNDLES_SYMPTOM.replace("comgr's", "The cause is that comgr's", 1),
)  # fmt: skip
def compressed_bundles_abort(subject: Packages) -> Hits:
    """The suite's runtime reads compressed bundles, but mixes them up. This is a warning for a file
    with just one, which fails only beside another such file, and for `--offload-compress` in
    `debian/rules`."""
    if isinstance(subject, Source):
        places = subject.compression_places
        if places and not subject.has_addon and subject.suite.compressed_bundles_abort:
            message = f"--offload-compress makes programs abort on {subject.suite.name}"
            yield Hit(places[0], message, "warning")
    elif isinstance(subject, Build):
        for package, member in subject.files:
            count = sum(1 for bundle in member.bundles if bundle.compression)
            if count and is_fat(member) and subject.suite.compressed_bundles_abort:
                message = f"it has {counted(count, 'compressed bundle')}, for {subject.suite.name}"
                yield Hit(package.at(member), message, "error" if count > 1 else "warning")

"""What the archive will do with the upload."""

import re
from collections.abc import Iterable

from debgen.base import names
from debgen.base.wording import few
from debgen.check.archive import ArchiveIndex
from debgen.check.build import Build
from debgen.check.package import Package
from debgen.check.rule import DESIGN, Hit, Hits, Skip, policy, reference, rule
from debgen.check.subject import Packages
from debgen.check.upload import Upload

_NO_DSC = "the upload has no .dsc that can be read"


def _unknown(packages: Iterable[str], archive: ArchiveIndex) -> list[str]:
    """Automatic debug packages need no review."""
    return [n for n in packages if n not in archive.names and not n.endswith(names.DBGSYM_SUFFIX)]


def new_names(subject: Packages) -> list[str]:
    uploadable = [package.name for package in subject.packages if not package.is_converted]
    return _unknown(uploadable, subject.archive)


def _basis(archive: ArchiveIndex) -> str:
    return f"not in {archive.label}" + (f" ({archive.caveat})" if archive.caveat else "")


@rule(
    "new-binary-package", "info", Packages, reference("4.8"), reference("5.6.1"),
    fix="Upload the source together with the built packages, preferably to experimental.",
)  # fmt: skip
def new_binary_package(subject: Packages) -> Hits:
    """The archive has no binary package of this name, so the upload waits in the NEW queue for a
    review. The names come from `--archive`, or from apt's lists for the target suite. If apt has
    none for that suite, its other lists are used, and the check counts as skipped."""
    if isinstance(subject, Build) and subject.source:
        return  # The source has the same names.
    archive = subject.archive
    if new := new_names(subject):
        first = next(package for package in subject.packages if package.name == new[0])
        yield Hit(first.place(), f"{_basis(archive)}: {', '.join(new)}")
    archive.exact()  # With another suite's lists, the check also counts as skipped.


@rule(
    "source-only-upload-to-new", "error", Upload, reference("5.6.1"),
    fix="Build with `dpkg-buildpackage -F` or `sbuild --source`, and upload that `.changes`.",
)  # fmt: skip
def source_only_upload_to_new(upload: Upload) -> Hits:
    """An upload that adds a binary package must include the built packages, for the reviewers to
    look at, and is rejected otherwise. Where only another suite's lists are at hand, this is a
    warning."""
    if upload.uploaded:
        return
    if upload.dsc is None:
        raise Skip(_NO_DSC)
    archive = upload.archive
    if new := _unknown(upload.buildable, archive):
        message = f"{_basis(archive)}: {few(new)}"
        place = upload.changes.place("Architecture")
        yield Hit(place, message, "warning" if archive.caveat else "error")
    archive.exact()


def _builds_on(architectures: list[str], patterns: list[str]) -> bool:
    """For Linux, which is all that ROCm runs on."""
    spellings = set(architectures)
    for machine in set(architectures) - {"source", "all"}:
        spellings |= {"any", "linux-any", f"any-{machine}", f"linux-{machine}"}
    return not spellings.isdisjoint(patterns)


def _is_group_of(package: Package, name: str) -> bool:
    return re.match(rf"{re.escape(package.name)}-gfx\d", name) is not None


def _got_no_code(upload: Upload, name: str) -> bool:
    """The metapackage names only those group packages for which the build had an ISA."""
    metas = (p for p in upload.packages if p.is_metapackage and _is_group_of(p, name))
    return any(name not in meta.related_names("Depends") for meta in metas)


def _lacks_for_new(upload: Upload, reported: list[str]) -> Hits:
    has_source = upload.dsc is not None
    for_all = [name for name, built_on in upload.buildable.items() if built_on == ["all"]]
    lacking = [name for name in for_all if name not in upload.uploaded + reported]
    if not has_source:
        yield Skip(_NO_DSC)
        lacking.append("the source")
    if not (lacking and upload.changes.is_released):
        return
    if _unknown([*upload.uploaded, *upload.buildable], upload.archive.exact()):
        message = f"it is bound for NEW, but lacks {few(lacking)}"
        yield Hit(
            upload.changes.place("Architecture"), message, "warning" if has_source else "error"
        )


@rule(
    "incomplete-upload", "error", Upload, policy("5.6.19"), reference("5.6.1"),
    fix="Upload the `.changes` of one full build, with no build profile.",
)  # fmt: skip
def incomplete_upload(upload: Upload) -> Hits:
    """The upload lacks a package that its source builds on these architectures, that its Binary
    field lists, or that its metapackage depends on. Or it is bound for NEW and lacks the source, or
    (a warning) the `Architecture: all` packages; neither is held against an UNRELEASED build. A
    group that got no code must leave `groups` in `debian/debgen.yaml`."""
    changes, uploaded = upload.changes, upload.uploaded
    if not uploaded:
        return
    architectures = changes.stanza.get("Architecture").split()
    wanted = changes.stanza.get("Binary").split()
    for name, built_on in upload.buildable.items():
        if not _builds_on(architectures, built_on):
            continue
        if _got_no_code(upload, name):
            message = f"{name} got no code and was not built, so its stanza would stay NEW for ever"
            yield Hit(changes.place("Binary"), message)
        else:
            wanted.append(name)
    for package in upload.packages:
        tied = [r.name for r in package.related("Depends") if r.version == package.version]
        wanted += [name for name in tied if _is_group_of(package, name)]
    if missing := [name for name in wanted if name not in uploaded]:
        yield Hit(changes.place("Binary"), f"it lacks {few(missing)}")
    yield from _lacks_for_new(upload, missing)


@rule(
    "built-with-profiles", "error", Upload, policy("4.9.2"), policy("5.6.35"), DESIGN,
    fix="Build again with no `-P` and no `DEB_BUILD_PROFILES`.",
)  # fmt: skip
def built_with_profiles(upload: Upload) -> Hits:
    """Build profiles leave out packages or change what is in them. A source's own `pkg.*` profile
    may build for fewer GPUs, and every other GPU then loses its code. Other profiles are a
    warning."""
    profiles = upload.changes.stanza.get("Built-For-Profiles").split()
    if profiles and upload.uploaded:
        own = any(profile.startswith("pkg.") for profile in profiles)
        place = upload.changes.place("Built-For-Profiles")
        yield Hit(place, f"it was built with {' '.join(profiles)}", "error" if own else "warning")

"""Which binary package of a source holds its GPU library, and that library's SONAME."""

import re
from collections.abc import Sequence

from debgen.base import names
from debgen.base.errors import UserError, suggest
from debgen.source import control, stanzas
from debgen.source.control import ControlStanza, SourceControl
from debgen.source.tree import Tree

_FOR_GPU = re.compile(r"-(hip|rocm|amdgpu)(?![a-z])")


def to_split(tree: Tree, source: SourceControl, named: Sequence[str]) -> list[str]:
    """The packages that the maintainer has named, or else the one that holds the GPU library."""
    for name in named:
        if not source.binary(name):
            remedy = suggest(name, (stanza.package for stanza in source.binaries))
            raise UserError(f"no package {name}", path=control.PATH, remedy=remedy)
    if named:
        return list(named)
    candidates = _candidates(tree, source)
    if len(candidates) == 1:
        return [candidates[0].package]
    if not candidates:
        raise UserError(
            "no package looks like a compiled GPU library",
            path=control.PATH,
            line=source.binaries[0].line,
            remedy="a library of headers alone needs no split; to split another kind of package, "
            "name it with --package; to shrink its test programs, use --no-groups",
        )
    raise UserError(
        f"any of {', '.join(stanza.package for stanza in candidates)} could be the one to split",
        path=control.PATH,
        line=candidates[0].line,
        remedy="name it with --package",
    )


def _candidates(tree: Tree, source: SourceControl) -> list[ControlStanza]:
    compiled = [
        stanza
        for stanza in source.binaries
        if stanza.get("Architecture") != "all"
        and not names.is_companion(stanza.package)
        and stanza.get("Section") != "oldlibs"
    ]
    libraries = [
        stanza
        for stanza in compiled
        if re.fullmatch(r"lib.*\d(t64)?", stanza.package)
        or any(".so." in words[0] for words in source.install_lines(tree, stanza.package))
    ]
    # A project that runs on more than AMD GPUs keeps their code apart, as in libfoo0-backend-hip.
    backends = [stanza for stanza in compiled if _FOR_GPU.search(stanza.package)]
    if backends and not any(stanza in backends for stanza in libraries):
        libraries += backends
    declared = [s for s in compiled if any(stanzas.is_gpu_field(f.name) for f in s.fields)]
    return declared or libraries or compiled


def soname(tree: Tree, source: SourceControl, package: str) -> str:
    """The SONAME that the package is named after, or "" for a plug-in or where it is unclear."""
    found = []
    for path in source.symbols_files(tree, package):
        found += sonames_in(tree.require(path))
    for words in source.install_lines(tree, package):
        for stem in re.findall(r"/([\w+*.-]+?)\.so[.*]", " ".join(words)):
            if "*" in stem:
                stem = re.sub(r"-?[\d.]+(t64)?$", "", package)
            if guess := soname_for(package, f"{stem}.so.0"):
                found.append(guess)
    namesakes = (s for s in found if names.package_for_soname(s) == package.removesuffix("t64"))
    return next(namesakes, found[0] if found else "")


def soname_for(package: str, like: str) -> str | None:
    """The SONAME of the same library as `like` whose package this would be."""
    stem = like.partition(".so.")[0]
    suffix = package.removeprefix(names.package_for_soname(f"{stem}.so"))
    version = suffix.lstrip("-").removesuffix("t64")
    return f"{stem}.so.{version}" if re.fullmatch(r"\d[\d.]*", version) else None


def sonames_in(symbols: str) -> list[str]:
    """The libraries that a symbols file describes."""
    return re.findall(r"^([\w+.-]+\.so[\w.]*)[ \t]", symbols, re.MULTILINE)

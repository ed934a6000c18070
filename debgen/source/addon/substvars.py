"""Fill in what debian/control leaves open: ${debgen:Depends} and its like."""

import re
from collections.abc import Collection, Mapping

from debgen.base import names, relations, textfile
from debgen.packs import relations as packs_relations
from debgen.packs.allocation import Allocation
from debgen.packs.relations import Dependencies, Relations
from debgen.source.addon.build import BinaryPackage, StagedSplit
from debgen.source.build_settings import BuildSettings

ARCHITECTURE = "debgen:GPU-Architecture"
REPLACES = "debgen:Replaces"
SHLIBS = "shlibs:Depends"
VERSION = "${binary:Version}"
_ASSIGNMENT = re.compile(r"(\w[-:0-9A-Za-z]*)[?!$]?=(.*)")


def read(package: BinaryPackage) -> dict[str, str]:
    lines = textfile.read_or_empty(package.substvars).splitlines()
    return {match[1]: match[2] for match in map(_ASSIGNMENT.fullmatch, lines) if match}


def update(package: BinaryPackage, values: Mapping[str, str]) -> None:
    """Set variables with ?=, so that dpkg says nothing if a stanza has no use for one."""
    lines = []
    for line in textfile.read_or_empty(package.substvars).splitlines():
        match = _ASSIGNMENT.fullmatch(line)
        if not match or match[1] not in values:
            lines.append(line)
    lines += [f"{name}?={value}" for name, value in values.items()]
    package.substvars.write_text("".join(f"{line}\n" for line in lines))


def write_for_whole(library: BinaryPackage) -> None:
    """For a package that is split only on other architectures."""
    description = "On this architecture, it has no code for AMD GPUs."
    more = {"debgen:Description": description, "debgen:Suggests": ""}
    update(library, _variables(Relations(), ()) | more)


def write_for_split(
    split: StagedSplit, allocation: Allocation, settings: BuildSettings, dependencies: Dependencies
) -> None:
    name, archmap, earlier = split.library.name, settings.archmap, settings.earlier
    _hand_over(split)
    meta = packs_relations.metapackage(name, allocation, VERSION, dependencies)
    description = _text(packs_relations.metapackage_description(name, allocation))
    more = {SHLIBS: "", "debgen:Description": description, "debgen:Suggests": names.AUTO_PACKAGE}
    update(split.library, _variables(meta, earlier) | more)
    common = packs_relations.common(name, allocation, archmap, VERSION, dependencies)
    update(split.common, _variables(common, earlier))

    built = {names.group_package(name, group.name): group for group in allocation.groups}
    for package in split.all_groups:
        if group := built.get(package.name):
            own = packs_relations.group(name, group, allocation, archmap, VERSION, dependencies)
            gpus = packs_relations.gpu_list(allocation.groups[group], archmap)
        else:
            # It will be left out, but must pass dpkg-gencontrol first.
            own, gpus = Relations(), "None."
        update(package, {**_variables(own, earlier), "debgen:GPUs": _text(gpus)})


def _hand_over(split: StagedSplit) -> None:
    """What debhelper has found out about the library's files now holds for -common.

    The groups' stanzas copy the library's fields, so they need the same variables. They get their
    dependencies through -common.
    """
    inherited = {k: v for k, v in read(split.library).items() if not k.startswith("debgen:")}
    for package in (split.common, *split.all_groups):
        own = read(package)
        values = {}
        for variable, value in inherited.items():
            if not variable.endswith("Depends"):
                values[variable] = own.get(variable) or value
                continue
            clauses = relations.parse(own.get(variable, ""))
            if package is split.common:
                # A program's need of the library beside it would make a cycle with the groups.
                clauses += [c for c in relations.parse(value) if c.names != (split.library.name,)]
            values[variable] = relations.join(clauses)
        update(package, values)


def _variables(found: Relations, earlier: Collection[str]) -> dict[str, str]:
    replaces = [clause for clause in found.replaces if relations.names(clause)[0] in earlier]
    return {
        "debgen:Depends": ", ".join(found.depends),
        "debgen:Provides": ", ".join(found.provides),
        REPLACES: ", ".join(replaces),
        ARCHITECTURE: found.architecture,
    }


def _text(text: str) -> str:
    """Lines of a description. They may hold words from the maintainer's architecture map."""
    return text.replace("${", "${}{").replace("\n", "${Newline}")

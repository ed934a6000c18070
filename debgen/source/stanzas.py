"""The fields that the packages of a split have in debian/control.

The library's stanza stays the maintainer's and becomes the metapackage, through a few substvars.
The other stanzas are derived from it, so its description and relations are edited in one place.
"""

import re

from debgen.base import names, relations
from debgen.packs import stanzas as parts
from debgen.packs.stanzas import Fields
from debgen.source.control import ControlStanza, format_field
from debgen.source.plan import Split

GPU_FIELD = f"XB-{names.GPU_FIELD}"
GPU_SUBSTVAR = "${debgen:GPU-Architecture}"
DEPENDS_SUBSTVAR = "${debgen:Depends}"
PROVIDES_SUBSTVAR = "${debgen:Provides}"
SUGGESTS_SUBSTVAR = "${debgen:Suggests}"
DESCRIPTION_PARAGRAPH = re.compile(r"(?:\n[ \t]\.[ \t]*)?\n[ \t]\$\{debgen:Description\}[ \t]*")
# A pack has one path, whichever package holds it. The build knows where each may have been before.
_REPLACES_SUBSTVAR = "${debgen:Replaces}"
# These concern the library itself, so they go with it to -common.
_FOR_THE_LIBRARY = (
    "pre-depends", "recommends", "suggests", "enhances", "built-using", "static-built-using",
)  # fmt: skip


def is_metapackage(stanza: ControlStanza) -> bool:
    return PROVIDES_SUBSTVAR in stanza.get("Provides")


def is_gpu_field(name: str) -> bool:
    return name.lower().endswith("rocm-gpu-architecture")


def description(library: ControlStanza) -> str:
    return DESCRIPTION_PARAGRAPH.sub("", library.get("Description"))


def _own_clauses(library: ControlStanza, name: str) -> list[str]:
    """The maintainer's clauses of a relation field, less any that make the groups conflict."""
    clauses = [c for c in relations.split(library.get(name)) if not c.startswith("${debgen:")]
    if name.lower() not in ("provides", "conflicts", "breaks", "replaces"):
        return clauses
    exclusive = _names(library, "Provides") & _names(library, "Conflicts", "Breaks")
    return [clause for clause in clauses if not exclusive.intersection(relations.names(clause))]


def _names(library: ControlStanza, *fields: str) -> set[str]:
    clauses = (clause for field in fields for clause in relations.split(library.get(field)))
    return {name for clause in clauses if "(<" not in clause for name in relations.names(clause)}


def as_text(fields: Fields) -> str:
    return "\n".join(format_field(name, value) for name, value in fields.items() if value)


def _fields(library: ControlStanza) -> dict[str, str]:
    return {field.name: field.value for field in library.fields}


def _inheritance(split: Split) -> dict[str, str]:
    """The library's fields, but with the architectures that the split is built for."""
    fields = _fields(split.stanza)
    spelling = next(name for name in fields if name.lower() == "architecture")
    return {**fields, spelling: split.architectures}


def common(split: Split) -> Fields:
    library = split.stanza
    depends = ["${misc:Depends}", DEPENDS_SUBSTVAR, *_own_clauses(library, "Depends")]
    fields: Fields = {
        **parts.part(split.common, _inheritance(split)),
        "Depends": list(dict.fromkeys(depends)),
        # With Breaks, dpkg -i of the unsplit package would overwrite the cut files.
        "Conflicts": [*split.unsplit_versions, *_own_clauses(library, "Conflicts")],
        "Breaks": _own_clauses(library, "Breaks"),
        "Replaces": [*_own_clauses(library, "Replaces"), _REPLACES_SUBSTVAR],
    }
    for name in parts.inherited(_fields(library), _FOR_THE_LIBRARY):
        fields[name] = _own_clauses(library, name)
    return fields


def group(split: Split, name: str) -> Fields:
    fields = parts.group(
        split.package,
        name,
        _inheritance(split),
        depends=[DEPENDS_SUBSTVAR, f"{split.common} {names.SAME_VERSION}", "${misc:Depends}"],
        provides=[f"{split.package} {names.SAME_VERSION}", *_own_clauses(split.stanza, "Provides")],
        # Data files keep their paths, so they come from the unsplit package.
        breaks=split.unsplit_versions,
        replaces=[*split.unsplit_versions, _REPLACES_SUBSTVAR],
    )
    return {**fields, GPU_FIELD: GPU_SUBSTVAR}


def transitional(split: Split, name: str, depends: list[str]) -> Fields:
    return parts.transitional(name, _inheritance(split), ["${misc:Depends}", *depends])

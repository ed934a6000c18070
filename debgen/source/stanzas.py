"""The fields that the packages of a split have under both methods.

The library's stanza stays the maintainer's and becomes the metapackage, through a few substvars.
The other stanzas are derived from it, so its description and relations are edited in one place.
"""

import re

from debgen.base import names, relations
from debgen.source.control import RELATION_FIELDS, ControlStanza, format_field
from debgen.source.plan import Split

GPU_FIELD = f"XB-{names.GPU_FIELD}"
GPU_SUBSTVAR = "${debgen:GPU-Architecture}"
DEPENDS_SUBSTVAR = "${debgen:Depends}"
PROVIDES_SUBSTVAR = "${debgen:Provides}"
DESCRIPTION_PARAGRAPH = re.compile(r"(?:\n[ \t]\.[ \t]*)?\n[ \t]\$\{debgen:Description\}[ \t]*")
_NOT_INHERITED = ("package", "description", "depends", "provides", "build-profiles")
FOR_EVERY_PACKAGE = (
    "section", "priority", "architecture", "multi-arch", "homepage", "build-profiles",
)  # fmt: skip

# In the order of the stanza. A list is a relation field, and an empty field is left out.
Fields = dict[str, str | list[str]]


def is_metapackage(stanza: ControlStanza) -> bool:
    return PROVIDES_SUBSTVAR in stanza.get("Provides")


def is_gpu_field(name: str) -> bool:
    return name.lower().endswith("rocm-gpu-architecture")


def description(library: ControlStanza) -> str:
    return DESCRIPTION_PARAGRAPH.sub("", library.get("Description"))


def own_clauses(library: ControlStanza, name: str) -> list[str]:
    """The maintainer's clauses of a relation field, less any that would set the groups at odds."""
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


def inherit(library: ControlStanza, field_names: tuple[str, ...]) -> Fields:
    return {f.name: f.value for f in library.fields if f.name.lower() in field_names}


def inherit_all(library: ControlStanza) -> Fields:
    """The maintainer's fields, but for those that a group's package has its own of."""
    fields: Fields = {}
    for field in library.fields:
        name = field.name.lower()
        if name not in _NOT_INHERITED and not is_gpu_field(name):
            is_relation = name in RELATION_FIELDS
            fields[field.name] = own_clauses(library, name) if is_relation else field.value
    return fields


def group_relations(split: Split, group: str, depends: list[str]) -> Fields:
    return {
        # apt reads from the left: another library's group must precede its plain name.
        "Depends": [DEPENDS_SUBSTVAR, f"{split.common} {names.SAME_VERSION}", *depends],
        "Provides": [
            f"{split.package} {names.SAME_VERSION}",
            names.code(group),
            *own_clauses(split.stanza, "Provides"),
        ],
    }


def common(split: Split, depends: list[str], breaks: list[str], replaces: list[str]) -> Fields:
    library = split.stanza
    return {
        "Package": split.common,
        **inherit(library, FOR_EVERY_PACKAGE),
        "Depends": list(dict.fromkeys(["${misc:Depends}", *depends])),
        # With Breaks, dpkg -i of the unsplit package would overwrite the links or the cut files.
        "Conflicts": [
            f"{split.package} (<< {split.first_version}~)",
            *own_clauses(library, "Conflicts"),
        ],
        "Breaks": [*own_clauses(library, "Breaks"), *breaks],
        "Replaces": [*own_clauses(library, "Replaces"), *replaces],
    }


def transitional(library: ControlStanza, name: str, depends: list[str], profiles: str) -> Fields:
    return {
        "Package": name,
        "Section": "oldlibs",
        **inherit(library, ("architecture", "multi-arch")),
        "Build-Profiles": profiles,
        "Depends": ["${misc:Depends}", *depends],
    }

"""The fields that the packages of a split have in debian/control.

The library's stanza stays the maintainer's and becomes the metapackage, through a few substvars.
The other stanzas are derived from it, so its description and relations are edited in one place.
"""

import re

from debgen.base import names, relations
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
_FOR_EVERY_PACKAGE = (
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


def _own_clauses(library: ControlStanza, name: str) -> list[str]:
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


def _inherit(library: ControlStanza, field_names: tuple[str, ...]) -> Fields:
    return {f.name: f.value for f in library.fields if f.name.lower() in field_names}


def _for_every_package(split: Split) -> Fields:
    fields = _inherit(split.stanza, _FOR_EVERY_PACKAGE)
    spelling = next(name for name in fields if name.lower() == "architecture")
    return {**fields, spelling: split.architectures}


def common(split: Split) -> Fields:
    library = split.stanza
    depends = ["${misc:Depends}", DEPENDS_SUBSTVAR, *_own_clauses(library, "Depends")]
    fields: Fields = {
        "Package": split.common,
        **_for_every_package(split),
        "Depends": list(dict.fromkeys(depends)),
        # With Breaks, dpkg -i of the unsplit package would overwrite the cut files.
        "Conflicts": [*split.unsplit_versions, *_own_clauses(library, "Conflicts")],
        "Breaks": _own_clauses(library, "Breaks"),
        "Replaces": [*_own_clauses(library, "Replaces"), _REPLACES_SUBSTVAR],
    }
    for name in _inherit(library, _FOR_THE_LIBRARY):
        fields[name] = _own_clauses(library, name)
    return fields


def group(split: Split, name: str) -> Fields:
    return {
        "Package": split.group_package(name),
        **_for_every_package(split),
        # apt reads from the left: another library's group must precede its plain name.
        "Depends": [DEPENDS_SUBSTVAR, f"{split.common} {names.SAME_VERSION}", "${misc:Depends}"],
        "Provides": [
            f"{split.package} {names.SAME_VERSION}",
            names.code(name),
            *_own_clauses(split.stanza, "Provides"),
        ],
        # Data files keep their paths, so they come from the unsplit package.
        "Breaks": split.unsplit_versions,
        "Replaces": [*split.unsplit_versions, _REPLACES_SUBSTVAR],
        GPU_FIELD: GPU_SUBSTVAR,
    }


def transitional(library: ControlStanza, name: str, depends: list[str]) -> Fields:
    return {
        "Package": name,
        "Section": "oldlibs",
        **_inherit(library, ("architecture", "multi-arch")),
        "Build-Profiles": library.get("Build-Profiles"),
        "Depends": ["${misc:Depends}", *depends],
    }

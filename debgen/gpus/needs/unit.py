"""The terms in which a GPU's needs are stated: units, and their defects."""

from collections.abc import Iterable
from itertools import product
from typing import Literal, NamedTuple

from debgen.formats.faults import fault, problem
from debgen.formats.model import Bundle, JoinedPack, Member
from debgen.formats.target_id import BUNDLE_FORMATS, Target
from debgen.formats.targets import CODE_OBJECT_SUFFIXES
from debgen.formats.tensilefile import package_of_stored
from debgen.gpus.archmap import ArchMap, Suite

# The remedy follows from the kind:
DefectKind = Literal[
    "spoilt",  # the file is there, and of no use
    "absent",  # it is not there, or is a link to nothing
    "misplaced",  # it is at `Defect.elsewhere`, where the library does not look
    "shadow",  # this directory hides the complete one at `Defect.elsewhere`
    "misbuilt",  # the build made files that the library cannot use
    "loader",  # the loader that `Defect.elsewhere` names cannot be found
    "left-out",  # it was dropped when the library was packed for other GPUs
]


class Defect(NamedTuple):
    """Why something that is meant for a target does not count."""

    target: Target | None  # None: it is meant for every GPU
    path: str
    cause: str
    kind: DefectKind = "spoilt"
    pack: JoinedPack | None = None  # if that is what is wrong
    elsewhere: str = ""  # as `kind` says, or the text of the link that `path` is


class Unit(NamedTuple):
    """Something that a GPU needs code from: a file, or a directory of per-ISA kernel files."""

    path: str  # a directory's ends in "/"
    choices: tuple[frozenset[Target], ...]  # the GPU needs one target from each
    defects: tuple[Defect, ...] = ()
    formats: frozenset[str] = frozenset()  # of its bundles
    files: tuple[str, ...] = ()  # the members that it stands for
    reader: str | None = None  # the library that opens this directory, if that is here
    warnings: tuple[tuple[str, str], ...] = ()  # a path, and what is amiss with it
    near: frozenset[str] = frozenset()  # the ISAs to which the loader gives a neighbour's code
    near_once_packed: bool = False  # it is fat, and the map lets the loader do that for it
    optional: bool = False  # a GPU for which it was never built does without it

    @property
    def targets(self) -> frozenset[Target]:
        return frozenset().union(*self.choices)

    @property
    def is_directory(self) -> bool:
        return self.path.endswith("/")


def with_near_gpus(archmap: ArchMap, unit: Unit, library: Member) -> Unit:
    """The loader tells a library the neighbour's name, so its kernel files follow its own code."""
    if library.stub:
        isas = frozenset(gpu.target.processor for gpu in library.stub.gpus if gpu.near)
        return unit._replace(near=isas)
    return unit._replace(near_once_packed=archmap.library(library.soname).near_gpus)


def dangling(target: Target | None, link: Member) -> Defect:
    cause = f"it is a link to {link.link}, which leads nowhere"
    if package := package_of_stored(link.link):
        cause = f"it is not here; {package} has it"
    return Defect(target, link.path, cause, "absent", elsewhere=link.link)


def states(archmap: ArchMap, gpu: Target) -> list[Target]:
    """The GPU under every setting of the features that `gpu` leaves open."""
    isa, given = archmap.isas.get(gpu.processor), dict(gpu.features)
    settings = []
    for name in sorted(isa.features if isa else given):
        values = [given[name]] if name in given else [False, True]
        settings.append([(name, on) for on in values])
    return [Target(gpu.processor, features) for features in product(*settings)]


def simplified(targets: Iterable[Target]) -> frozenset[Target]:
    """Undoes states(): gfx90a:xnack+ and gfx90a:xnack- together are gfx90a."""
    found = set(targets)
    for feature in ("sramecc", "xnack"):
        for target in [target for target in found if (feature, True) in target.features]:
            rest = [setting for setting in target.features if setting[0] != feature]
            opposite = Target(target.processor, tuple(sorted([*rest, (feature, False)])))
            if opposite in found:
                found -= {target, opposite}
                found.add(Target(target.processor, tuple(rest)))
    return frozenset(found)


def loadable(bundle: Bundle, suite: Suite | None) -> frozenset[Target]:
    """The targets whose code in this bundle is sound, and in a format that the runtime reads."""
    if suite and bundle.format in BUNDLE_FORMATS and bundle.format not in suite.bundles:
        return frozenset()
    return frozenset(entry.target for entry in bundle.entries if entry.target and not fault(entry))


def kernel_file_fault(archmap: ArchMap, member: Member, suite: Suite | None = None) -> str | None:
    """Why a file that is named for an ISA is of no use to it."""
    named = member.named_target
    if named is None or member.kind != "file":
        return None
    if member.tensile and member.tensile.left_out:
        return None  # A placeholder is sound. It is for needs.tensile to miss the file.
    if not member.size:
        return "it is empty"
    if cause := problem(member):
        return cause
    if not member.path.endswith(CODE_OBJECT_SUFFIXES):
        return None
    inside = dict.fromkeys(target for bundle in member.bundles for target in bundle.targets)
    if not inside:
        return "it is not a code object"
    if not archmap.best_fit(inside, named, suite):
        return f"it is named for {named}, but holds {', '.join(map(str, inside))}"
    return None

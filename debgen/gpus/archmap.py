"""Groups, ISAs, suites and the rule for "does this code run on that GPU".

The facts are in archmap.yaml; docs/archmap.md describes its format.
"""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

from debgen.base import resources, yamlfile
from debgen.base.errors import UserError, suggest
from debgen.base.yamlfile import Node
from debgen.formats.target_id import BUNDLE_FORMATS, FEATURES, GENERIC_NAME, ISA_NAME, Target

FORMAT = 1
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
GROUP_NAME = r"[a-z][a-z0-9]*(?:-[a-z0-9]+)*"
# What Debian and Ubuntu append to a release's name, as in trixie-backports.
_POCKETS = r"(?:-(?:backports|sloppy|security|proposed|updates))+$"
_LINE = r"[^\x00-\x1f\x7f]+"

Fields = Mapping[str, Node]


@dataclass(frozen=True)
class Isa:
    name: str
    family: str
    integrated: bool
    mach: int | None
    features: tuple[str, ...]
    generic: str | None
    codenames: tuple[str, ...]
    products: tuple[str, ...]
    gc_versions: tuple[str, ...]
    pci_ids: tuple[str, ...]
    integrated_pci_ids: tuple[str, ...]
    override: str | None
    aliases: tuple[str, ...]
    models: tuple[str, ...]
    integrated_models: tuple[str, ...]
    misreported: tuple[str, ...]
    revision_of: str | None
    environment: tuple[str, ...]
    cautions: tuple[str, ...]
    cpus: tuple[str, ...]
    near: str | None  # the neighbour, whose code the loader may give to this ISA

    @property
    def version(self) -> tuple[int, int, int]:
        """Major, minor and stepping: (9, 0, 10) for gfx90a."""
        return int(self.name[3:-2]), int(self.name[-2], 16), int(self.name[-1], 16)

    @property
    def dotted(self) -> str:
        """The value of OVERRIDE that makes a GPU pass for this ISA: 9.0.10 for gfx90a."""
        return "{}.{}.{}".format(*self.version)


@dataclass(frozen=True)
class Generic:
    name: str
    mach: int | None
    features: tuple[str, ...]
    members: tuple[str, ...]


@dataclass(frozen=True)
class Group:
    """ISAs that share a package. A group that `joins` others may be used in their place."""

    name: str
    family: str
    isas: tuple[str, ...]
    generics: tuple[str, ...]
    joins: tuple[str, ...]

    @property
    def processors(self) -> tuple[str, ...]:
        return self.isas + self.generics


@dataclass(frozen=True)
class Suite:
    """What one Debian release's compiler builds and what its runtime loads."""

    name: str
    aliases: tuple[str, ...]
    clang: str
    hip: str
    compiles: frozenset[str]
    loads: frozenset[str]
    bundles: tuple[str, ...]
    fallbacks: Mapping[str, tuple[str, ...]]
    targets: tuple[str, ...]
    stands_in_for: tuple[str, ...]  # releases with another runtime, to which this is nearest
    generic_gaps: Mapping[str, tuple[str, ...]]
    compressed_bundles_abort: bool
    # What a first packaging for it has.
    compat: int = 13
    standards_version: str = "4.7.2"
    has_rocm_target_arch: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that picks this suite."""
        return (self.name, *self.aliases, *self.stands_in_for)

    @property
    def hip_version(self) -> tuple[int, ...]:
        return tuple(map(int, self.hip.split(".")))


@dataclass(frozen=True)
class Library:
    """What a library has been checked to allow the loader, once it is packed."""

    on_demand: bool = False  # no address of a kernel or device variable leaves it
    private_kernels: bool = False  # nor does another file use those that it exports
    near_gpus: bool = False  # it works when it is told a neighbour's name for the GPU


def release_of(distribution: str) -> str:
    """The release that an upload is built in: trixie for trixie-backports."""
    first = (distribution.lower().split() or [""])[0]
    return re.sub(_POCKETS, "", first)


class Fit(IntEnum):
    """How code comes to run on a GPU. Higher is closer, and only NO is false.

    This does not say which of several fitting entries the runtime takes: sid's may take generic
    code although the bundle has exact code.
    """

    NO = 0
    OVERRIDE = 1
    NEAR = 2  # the loader offers a neighbour's code under the GPU's own name
    FALLBACK = 3
    GENERIC = 4
    EXACT = 5


@dataclass(frozen=True)
class ArchMap:
    isas: Mapping[str, Isa]
    generics: Mapping[str, Generic]
    groups: Mapping[str, Group]
    suites: Mapping[str, Suite]
    pci: Mapping[str, Isa]  # by device ID
    gc: Mapping[str, Isa]  # by the version that the kernel gives the graphics core, as 11.0.0
    too_old_pci: frozenset[str]
    too_old_codenames: tuple[str, ...]
    libraries: Mapping[str, Library]  # by SONAME

    @property
    def default_groups(self) -> tuple[Group, ...]:
        """The groups that partition the ISAs: all but the joined ones."""
        return tuple(group for group in self.groups.values() if not group.joins)

    def group(self, name: str) -> Group:
        if group := self.groups.get(name.lower()):
            return group
        owner = self.group_of(name.lower())
        remedy = f"{name} is an ISA of group {owner.name}" if owner else suggest(name, self.groups)
        raise UserError(f'unknown group "{name}"', remedy=remedy)

    def suite(self, name: str) -> Suite:
        if suite := self.find_suite(name):
            return suite
        known = [other for suite in self.suites.values() for other in suite.names]
        runtimes = ", ".join(f"{suite.name} (HIP {suite.hip})" for suite in self.suites.values())
        otherwise = f"name the one with the nearest HIP runtime: {runtimes or 'the map has none'}"
        raise UserError(f'unknown suite "{name}"', remedy=suggest(name, known, otherwise))

    def find_suite(self, name: str) -> Suite | None:
        """The suite for a name as a changelog or a user gives it, such as stable-backports."""
        for spelling in name.lower(), release_of(name):
            # A suite of that very name wins, so a map can add one that another stood in for.
            if spelling in self.suites:
                return self.suites[spelling]
            for suite in self.suites.values():
                if spelling in suite.names:
                    return suite
        return None

    def suite_notice(self, name: str) -> str | None:
        """What to tell the user if find_suite() gives only the nearest suite for this name."""
        suite, release = self.find_suite(name), release_of(name)
        if suite is None or release not in suite.stands_in_for:
            return None
        return (
            f"the map does not describe {release}; "
            f"going by the nearest suite, {suite.name} (HIP {suite.hip})"
        )

    def target(self, text: str) -> Target:
        """Parse a target ID whose processor the map knows and has the features it names."""
        target = Target.parse(text)
        known = self.isas.get(target.processor) or self.generics.get(target.processor)
        if known is None:
            remedy = "correct it, or add it to a copy of the architecture map and pass --archmap"
            raise UserError(f'unknown ISA "{target.processor}"', remedy=remedy)
        for feature, _ in target.features:
            if feature not in known.features:
                raise UserError(
                    f'{known.name} has no {feature}, so "{text}" does not compile',
                    remedy=f"drop :{feature} from it",
                )
        return target

    def group_of(self, processor: str, among: Iterable[Group] | None = None) -> Group | None:
        """The group of an ISA or generic target, among the default groups or the given ones."""
        groups = self.default_groups if among is None else among
        return next((group for group in groups if processor in group.processors), None)

    def override_setting(self, name: str) -> str:
        """The NAME=VALUE under which an ISA that has an `override` runs that one's code."""
        return f"{OVERRIDE}={self.isas[self.isas[name].override or ''].dotted}"

    def members(self, processor: str) -> tuple[str, ...]:
        """The ISAs that a generic target stands for, or the ISA itself."""
        generic = self.generics.get(processor)
        return generic.members if generic else (processor,)

    def library(self, soname: str | None) -> Library:
        """A library that the map does not list allows nothing."""
        return self.libraries.get(soname or "", Library())

    def fit(
        self,
        code: Target,
        gpu: Target,
        suite: Suite | None = None,
        *,
        override: bool = False,
        near: bool = False,
    ) -> Fit:
        """Whether `code` runs on `gpu`, under the suite's runtime or else under upstream's rules.

        A feature that `gpu` leaves open matches both settings. With `override`, code that needs
        HSA_OVERRIDE_GFX_VERSION counts where that is known to work. With `near`, the code is that
        of a packed file which serves near GPUs, or would be.
        """
        settings = dict(gpu.features)
        if any(settings.get(feature, on) != on for feature, on in code.features):
            return Fit.NO
        if code.processor == gpu.processor:
            return Fit.EXACT
        if gpu.processor in self.members(code.processor):
            if suite is None:
                return Fit.GENERIC
            is_gap = gpu.processor in suite.generic_gaps.get(code.processor, ())
            return Fit.GENERIC if code.processor in suite.loads and not is_gap else Fit.NO
        if suite and gpu.processor in suite.fallbacks.get(code.processor, ()):
            return Fit.FALLBACK
        isa = self.isas.get(gpu.processor)
        if near and isa and isa.near == code.processor:
            return Fit.NEAR
        return Fit.OVERRIDE if override and isa and isa.override == code.processor else Fit.NO

    def best_fit(
        self,
        codes: Iterable[Target],
        gpu: Target,
        suite: Suite | None = None,
        *,
        override: bool = False,
        near: bool = False,
    ) -> Fit:
        fits = [self.fit(code, gpu, suite, override=override, near=near) for code in codes]
        return max(fits, default=Fit.NO)


def load(path: str | os.PathLike[str] | None = None) -> ArchMap:
    """Read and validate a map: the given file, or the one that debgen ships."""
    return _read(path) if path else _shipped()


@functools.cache
def _shipped() -> ArchMap:
    return _read(resources.ARCHMAP)


def _read(path: str | os.PathLike[str]) -> ArchMap:
    root = yamlfile.load(path)
    root.check_format(FORMAT)
    top = root.fields(("format", "groups", "isas"), ("generics", "suites", "too-old", "libraries"))
    generic_nodes = _named(top.get("generics"), GENERIC_NAME, "gfx10-3-generic")
    isa_nodes = _named(top["isas"], ISA_NAME, "gfx1030")
    isas = {name: _isa(name, node, isa_nodes, generic_nodes) for name, node in isa_nodes.items()}
    generics = {name: _generic(name, node, isas) for name, node in generic_nodes.items()}
    suites = {
        name: _suite(name, node, isas, generics)
        for name, node in _named(top.get("suites"), GROUP_NAME, "trixie").items()
    }
    pci = _by_key(isas, isa_nodes, "PCI ID", lambda isa: isa.pci_ids)
    gc = _by_key(isas, isa_nodes, "GC version", lambda isa: isa.gc_versions)
    old = top["too-old"].fields((), ("codenames", "pci")) if "too-old" in top else {}
    old_pci = frozenset(_pci_ids(old, "pci"))
    if both := sorted(old_pci & pci.keys()):
        raise old["pci"].error(
            f"PCI ID {both[0]} is in both {pci[both[0]].name} and too-old", "keep one"
        )
    groups = _groups(top["groups"], isas, generics)
    library_nodes = _named(top.get("libraries"), r"[\w.+-]+", "libfoo.so.0")
    libraries = {soname: _library(node) for soname, node in library_nodes.items()}
    old_codenames = _texts(old, "codenames")
    return ArchMap(isas, generics, groups, suites, pci, gc, old_pci, old_codenames, libraries)


def _by_key(
    isas: Mapping[str, Isa], nodes: Fields, what: str, keys_of: Callable[[Isa], Iterable[str]]
) -> dict[str, Isa]:
    owners: dict[str, Isa] = {}
    for isa in isas.values():
        for key in keys_of(isa):
            if owners.setdefault(key, isa) is not isa:
                cause = f"{what} {key} is in both {owners[key].name} and {isa.name}"
                raise nodes[isa.name].error(cause, "keep one")
    return owners


def _named(node: Node | None, pattern: str, example: str) -> dict[str, Node]:
    entries = node.mapping() if node else {}
    for name, entry in entries.items():
        if not re.fullmatch(pattern, name):
            raise entry.error(f"{name[:80]!r} is not a valid name", f'write one like "{example}"')
    return entries


def _items(fields: Fields, key: str) -> list[Node]:
    return fields[key].items() if key in fields else []


def _line(fields: Fields, key: str, default: str = "") -> str:
    return fields[key].text(_LINE, "one line of text") if key in fields else default


def _texts(
    fields: Fields, key: str, pattern: str = _LINE, what: str = "one line of text"
) -> tuple[str, ...]:
    return tuple(node.text(pattern, what) for node in _items(fields, key))


def _choice(fields: Fields, key: str, choices: Collection[str], what: str) -> str | None:
    return fields[key].choice(choices, what) if key in fields else None


def _choices(fields: Fields, key: str, choices: Collection[str], what: str) -> tuple[str, ...]:
    return tuple(node.choice(choices, what) for node in _items(fields, key))


def _mach(fields: Fields) -> int | None:
    node = fields.get("mach")
    return int(node.text(r"0[xX][0-9a-fA-F]{1,2}", "a number like 0x36"), 16) if node else None


def _pci_ids(fields: Fields, key: str) -> tuple[str, ...]:
    ids = _texts(fields, key, r"[0-9a-fA-F]{4}", "a device ID of four hex digits, like 73bf")
    return tuple(map(str.lower, ids))


def _isa(name: str, node: Node, isas: Mapping[str, Node], generics: Collection[str]) -> Isa:
    fields = node.fields(
        ("kind",),
        ("family", "mach", "features", "generic", "codenames", "products", "gc", "pci",
         "integrated-pci", "override", "aliases", "models", "integrated-models", "misreported",
         "revision-of", "environment", "cautions", "cpus", "near"),
    )  # fmt: skip
    return Isa(
        name=name,
        family=_line(fields, "family"),
        integrated=fields["kind"].choice(("discrete", "integrated"), "kind") == "integrated",
        mach=_mach(fields),
        features=_choices(fields, "features", FEATURES, "feature"),
        generic=_choice(fields, "generic", generics, "generic target"),
        codenames=_texts(fields, "codenames"),
        products=_texts(fields, "products"),
        gc_versions=_texts(fields, "gc", r"\d+\.\d+\.\d+", "one like 10.3.0"),
        pci_ids=_pci_ids(fields, "pci") + _pci_ids(fields, "integrated-pci"),
        integrated_pci_ids=_pci_ids(fields, "integrated-pci"),
        override=_choice(fields, "override", isas, "ISA"),
        aliases=_texts(fields, "aliases"),
        models=_texts(fields, "models"),
        integrated_models=_texts(fields, "integrated-models"),
        misreported=_texts(fields, "misreported", r"gfx[0-9a-f]+", "a name like gfx1037"),
        revision_of=_choice(fields, "revision-of", isas, "ISA"),
        environment=_texts(fields, "environment", r"[A-Z_][A-Z0-9_]*=[\w.,-]+", "NAME=VALUE"),
        cautions=_texts(fields, "cautions"),
        cpus=_texts(fields, "cpus"),
        near=_neighbour(fields, isas),
    )


def _neighbour(fields: Fields, isas: Mapping[str, Node]) -> str | None:
    if "near" not in fields:
        return None
    near = fields["near"].fields(("isa", "because"))
    _line(near, "because")  # It is checked, but only people read it.
    neighbour = near["isa"].choice(isas, "ISA")
    # The loader turns the one number into the other, in each code object's header.
    if "mach" not in fields or "mach" not in isas[neighbour].mapping():
        cause = f'"near" needs the ISA\'s own "mach", and that of {neighbour}'
        raise fields["near"].error(cause, "add the one that is missing")
    return neighbour


def _library(node: Node) -> Library:
    """Each key that is there allows something. Its text says how that was checked."""
    fields = node.fields((), ("on-demand", "private-kernels", "near-gpus"))
    for key in fields:
        if " " not in _line(fields, key):
            raise fields[key].error(
                "this must be a sentence that says how it was checked",
                "write one, or remove the key to switch it off",
            )
    return Library("on-demand" in fields, "private-kernels" in fields, "near-gpus" in fields)


def _generic(name: str, node: Node, isas: Mapping[str, Isa]) -> Generic:
    fields = node.fields((), ("mach", "features"))
    members = tuple(isa.name for isa in isas.values() if isa.generic == name)
    return Generic(name, _mach(fields), _choices(fields, "features", FEATURES, "feature"), members)


def _groups(node: Node, isas: Collection[str], generics: Mapping[str, Generic]) -> dict[str, Group]:
    nodes = _named(node, GROUP_NAME, "gfx9-cdna")
    entries = {name: entry.fields((), ("family", "isas", "joins")) for name, entry in nodes.items()}
    owner: dict[str, str] = {}
    for name, fields in entries.items():
        if name in ("common", "meta", "only"):
            raise nodes[name].error(f'"{name}" is reserved in package names', "rename the group")
        if bool(_items(fields, "isas")) == bool(_items(fields, "joins")):
            raise nodes[name].error(f'group {name} needs either "isas" or "joins"', "give one list")
        for item in _items(fields, "isas"):
            isa = item.choice(isas, "ISA")
            if isa in owner:
                raise item.error(
                    f"{isa} is in two groups, {owner[isa]} and {name}", "remove it from one"
                )
            owner[isa] = name

    groups = {}
    plain_groups = list(dict.fromkeys(owner.values()))
    for name, fields in entries.items():
        joins = _choices(fields, "joins", plain_groups, "group")
        members = tuple(isa for isa, group in owner.items() if group == name or group in joins)
        # A generic target whose members a map spreads over groups belongs to none of them.
        within = [g.name for g in generics.values() if g.members and set(g.members) <= set(members)]
        groups[name] = Group(name, _line(fields, "family", name), members, tuple(within), joins)
    return groups


def _suite(name: str, node: Node, isas: Collection[str], generics: Collection[str]) -> Suite:
    fields = node.fields(
        ("clang", "hip", "compiles", "loads"),
        ("aliases", "stands-in-for", "bundles", "compressed-bundles", "fallbacks", "generic-gaps",
         "targets", "packaging"),
    )  # fmt: skip
    processors = [*isas, *generics]
    outcome = _choice(fields, "compressed-bundles", ("work", "abort"), "outcome")
    suite = Suite(
        name=name,
        aliases=_texts(fields, "aliases", GROUP_NAME, "a suite's name"),
        clang=fields["clang"].text(r"\d+", "a major version, like 17"),
        hip=fields["hip"].text(r"\d+\.\d+", "a version like 5.7"),
        compiles=frozenset(_choices(fields, "compiles", processors, "ISA")),
        loads=frozenset(_choices(fields, "loads", processors, "ISA")),
        bundles=_choices(fields, "bundles", BUNDLE_FORMATS, "bundle format") or ("plain",),
        fallbacks=_isa_lists(fields.get("fallbacks"), isas, "ISA", isas),
        targets=_choices(fields, "targets", processors, "ISA"),
        stands_in_for=_texts(fields, "stands-in-for", GROUP_NAME, "a suite's name"),
        generic_gaps=_isa_lists(fields.get("generic-gaps"), generics, "generic target", isas),
        compressed_bundles_abort=outcome == "abort",
    )
    return _with_packaging(suite, fields["packaging"]) if "packaging" in fields else suite


def _with_packaging(suite: Suite, node: Node) -> Suite:
    fields = node.fields(("compat", "standards-version", "isa-list"))
    isa_list = fields["isa-list"].choice(("written", "rocm-target-arch"), "source")
    return replace(
        suite,
        compat=int(fields["compat"].text(r"[0-9]{2}", "a level like 13")),
        standards_version=fields["standards-version"].text(r"\d+\.\d+\.\d+", "one like 4.7.2"),
        has_rocm_target_arch=isa_list == "rocm-target-arch",
    )


def _isa_lists(
    node: Node | None, keys: Collection[str], what: str, isas: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """A mapping from some of `keys`, each described as `what`, to lists of ISAs."""
    lists = {}
    for key, entry in (node.mapping() if node else {}).items():
        if key not in keys:
            raise entry.error(f'unknown {what} "{key}"', suggest(key, keys))
        lists[key] = tuple(item.choice(isas, "ISA") for item in entry.items())
    return lists

"""Groups, ISAs, suites and the rule for "does this code run on that GPU".

The facts are in archmap.yaml; docs/archmap.md describes its format.
"""

import functools
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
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
    aliases: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    integrated_models: tuple[str, ...] = ()
    misreported: tuple[str, ...] = ()
    revision_of: str | None = None
    environment: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    cpus: tuple[str, ...] = ()
    near: str | None = None  # the neighbour, whose code the loader may give to this ISA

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
    stands_in_for: tuple[str, ...] = ()  # releases with another runtime, to which this is nearest
    generic_gaps: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    compressed_bundles_abort: bool = False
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

    def runs_generic(self, generic: str, member: str) -> bool:
        """Whether the runtime gives a generic target's code to this member of it."""
        return generic in self.loads and member not in self.generic_gaps.get(generic, ())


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
    pci: Mapping[str, Isa]
    too_old_pci: frozenset[str] = frozenset()
    too_old_codenames: tuple[str, ...] = ()
    libraries: Mapping[str, Library] = field(default_factory=dict)  # by SONAME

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
        otherwise = f"name the one with the nearest HIP runtime: {self._runtimes()}"
        raise UserError(f'unknown suite "{name}"', remedy=suggest(name, known, otherwise))

    def _runtimes(self) -> str:
        runtimes = [f"{suite.name} (HIP {suite.hip})" for suite in self.suites.values()]
        return ", ".join(runtimes) or "the map has none"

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
            runs = suite is None or suite.runs_generic(code.processor, gpu.processor)
            return Fit.GENERIC if runs else Fit.NO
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
    pci: dict[str, Isa] = {}
    gc: dict[str, Isa] = {}
    for isa in isas.values():
        for what, owners, keys in ("PCI ID", pci, isa.pci_ids), ("GC version", gc, isa.gc_versions):
            for key in keys:
                if owners.setdefault(key, isa) is not isa:
                    raise isa_nodes[isa.name].error(
                        f"{what} {key} is in both {owners[key].name} and {isa.name}", "keep one"
                    )
    old = top["too-old"].fields((), ("codenames", "pci")) if "too-old" in top else {}
    old_pci = frozenset(_pci_ids(old, "pci"))
    if both := sorted(old_pci & pci.keys()):
        raise old["pci"].error(
            f"PCI ID {both[0]} is in both {pci[both[0]].name} and too-old", "keep one"
        )
    groups = _groups(top["groups"], isas, generics)
    libraries = {
        soname: _library(node)
        for soname, node in _named(top.get("libraries"), r"[\w.+-]+", "libfoo.so.0").items()
    }
    return ArchMap(
        isas, generics, groups, suites, pci, old_pci, _names(old, "codenames"), libraries
    )


def _named(node: Node | None, pattern: str, example: str) -> dict[str, Node]:
    entries = node.mapping() if node else {}
    for name, entry in entries.items():
        if not re.fullmatch(pattern, name):
            raise entry.error(f"{name[:80]!r} is not a valid name", f'write one like "{example}"')
    return entries


def _items(fields: Mapping[str, Node], key: str) -> list[Node]:
    return fields[key].items() if key in fields else []


def _words(node: Node) -> str:
    return node.text(r"[^\x00-\x1f\x7f]+", "one line of text")


def _names(fields: Mapping[str, Node], key: str) -> tuple[str, ...]:
    return tuple(map(_words, _items(fields, key)))


def _mach(fields: Mapping[str, Node]) -> int | None:
    node = fields.get("mach")
    return int(node.text(r"0[xX][0-9a-fA-F]{1,2}", "a number like 0x36"), 16) if node else None


def _features(fields: Mapping[str, Node]) -> tuple[str, ...]:
    return tuple(node.choice(FEATURES, "feature") for node in _items(fields, "features"))


def _pci_ids(fields: Mapping[str, Node], key: str) -> tuple[str, ...]:
    what = "a device ID of four hex digits, like 73bf"
    return tuple(node.text(r"[0-9a-fA-F]{4}", what).lower() for node in _items(fields, key))


def _isa(name: str, node: Node, isas: Mapping[str, Node], generics: Mapping[str, Node]) -> Isa:
    fields = node.fields(
        ("kind",),
        ("family", "mach", "features", "generic", "codenames", "products", "gc", "pci",
         "integrated-pci", "override", "aliases", "models", "integrated-models", "misreported",
         "revision-of", "environment", "cautions", "cpus", "near"),
    )  # fmt: skip
    generic, override = fields.get("generic"), fields.get("override")
    integrated_ids = _pci_ids(fields, "integrated-pci")
    return Isa(
        name=name,
        family=_words(fields["family"]) if "family" in fields else "",
        integrated=fields["kind"].choice(("discrete", "integrated"), "kind") == "integrated",
        mach=_mach(fields),
        features=_features(fields),
        generic=generic.choice(generics, "generic target") if generic else None,
        codenames=_names(fields, "codenames"),
        products=_names(fields, "products"),
        gc_versions=tuple(
            n.text(r"\d+\.\d+\.\d+", "one like 10.3.0") for n in _items(fields, "gc")
        ),
        pci_ids=_pci_ids(fields, "pci") + integrated_ids,
        integrated_pci_ids=integrated_ids,
        override=override.choice(isas, "ISA") if override else None,
        aliases=_names(fields, "aliases"),
        models=_names(fields, "models"),
        integrated_models=_names(fields, "integrated-models"),
        misreported=tuple(
            n.text(r"gfx[0-9a-f]+", "a name like gfx1037") for n in _items(fields, "misreported")
        ),
        revision_of=fields["revision-of"].choice(isas, "ISA") if "revision-of" in fields else None,
        environment=tuple(
            n.text(r"[A-Z_][A-Z0-9_]*=[\w.,-]+", "NAME=VALUE")
            for n in _items(fields, "environment")
        ),
        cautions=_names(fields, "cautions"),
        cpus=_names(fields, "cpus"),
        near=_neighbour(fields, isas),
    )


def _neighbour(fields: Mapping[str, Node], isas: Mapping[str, Node]) -> str | None:
    if "near" not in fields:
        return None
    if "mach" not in fields:
        raise fields["near"].error('"near" needs the ISA\'s own "mach"', "add that")
    near = fields["near"].fields(("isa", "because"), ())
    _words(near["because"])
    return near["isa"].choice(isas, "ISA")


def _library(node: Node) -> Library:
    """Each key that is there allows something. Its text says how that was checked."""
    fields = node.fields((), ("on-demand", "private-kernels", "near-gpus"))
    for check in fields.values():
        if " " not in _words(check):
            raise check.error(
                "this must be a sentence that says how it was checked",
                "write one, or remove the key to switch it off",
            )
    return Library("on-demand" in fields, "private-kernels" in fields, "near-gpus" in fields)


def _generic(name: str, node: Node, isas: Mapping[str, Isa]) -> Generic:
    fields = node.fields((), ("mach", "features"))
    members = tuple(isa.name for isa in isas.values() if isa.generic == name)
    return Generic(name, _mach(fields), _features(fields), members)


def _groups(
    node: Node, isas: Mapping[str, Isa], generics: Mapping[str, Generic]
) -> dict[str, Group]:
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
    for name, fields in entries.items():
        plain = [other for other in entries if other in owner.values()]
        joins = tuple(item.choice(plain, "group") for item in _items(fields, "joins"))
        members = tuple(isa for isa, group in owner.items() if group == name or group in joins)
        groups[name] = Group(
            name=name,
            family=_words(fields["family"]) if "family" in fields else name,
            isas=members,
            # A generic target whose members a map spreads over groups belongs to none of them.
            generics=tuple(
                g.name for g in generics.values() if g.members and set(g.members) <= set(members)
            ),
            joins=joins,
        )
    return groups


def _suite(
    name: str, node: Node, isas: Mapping[str, Isa], generics: Mapping[str, Generic]
) -> Suite:
    fields = node.fields(
        ("clang", "hip", "compiles", "loads"),
        ("aliases", "stands-in-for", "bundles", "compressed-bundles", "fallbacks", "generic-gaps",
         "targets", "packaging"),
    )  # fmt: skip
    processors = {**isas, **generics}
    compressed = fields.get("compressed-bundles")
    outcome = compressed.choice(("work", "abort"), "outcome") if compressed else "work"
    suite = Suite(
        name=name,
        aliases=_suite_names(fields, "aliases"),
        clang=fields["clang"].text(r"\d+", "a major version, like 17"),
        hip=fields["hip"].text(r"\d+\.\d+", "a version like 5.7"),
        compiles=frozenset(n.choice(processors, "ISA") for n in fields["compiles"].items()),
        loads=frozenset(n.choice(processors, "ISA") for n in fields["loads"].items()),
        bundles=tuple(n.choice(BUNDLE_FORMATS, "bundle format") for n in _items(fields, "bundles"))
        or ("plain",),
        fallbacks=_isa_lists(fields.get("fallbacks"), isas, "ISA", isas),
        targets=tuple(n.choice(processors, "ISA") for n in _items(fields, "targets")),
        stands_in_for=_suite_names(fields, "stands-in-for"),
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


def _suite_names(fields: Mapping[str, Node], key: str) -> tuple[str, ...]:
    return tuple(node.text(GROUP_NAME, "a suite's name") for node in _items(fields, key))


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

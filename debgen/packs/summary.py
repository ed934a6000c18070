"""Where the bytes of a set of files go, by target and by group."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from debgen.base.wording import counted
from debgen.formats import tensilereader
from debgen.formats.model import Binary, Member, Reading, Shrinkage
from debgen.formats.target_id import BUNDLE_FORMATS, Target
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.needs.coverage import in_order

MIB = 1 << 20
LINK_LIMIT = 2 << 30
NEAR_LINK_LIMIT = LINK_LIMIT * 9 // 10
WORTH_A_CHANGE = 100 * MIB  # the least saving that pays for a change to the packaging
COMPRESSION = 4  # how much smaller --offload-compress typically makes a bundle
TYPICAL = Shrinkage(in_packs=1 / 12, compressed=1 / COMPRESSION)  # for what was not measured
_TYPICAL_OF_TENSILE = 1 / 25
_TYPICAL_OF_A_COMPRESSED_BUNDLE = 0.8


class Usage(NamedTuple):
    """The bytes that belong to one target."""

    code: int = 0  # code objects, unpacked
    data: int = 0  # per-ISA data files
    debug: int = 0  # the part of both that is debug information
    stored: int = 0  # on disk: its share of each bundle, and its files
    plain: int = 0  # the part of `stored` that is in uncompressed bundles
    compressed: int = 0  # what --offload-compress would leave of `plain`
    saved_by_packs: int = 0  # of `stored`
    in_group: int = 0  # what its group's package would hold

    @property
    def size(self) -> int:
        return self.code + self.data


class Summary(NamedTuple):
    size: int
    targets: Mapping[Target, Usage]
    groups: Mapping[str, tuple[Target, ...]]  # targets that are in no group are left out
    formats: Mapping[str, int]  # the number of bundles
    largest: tuple[str, int] | None  # the linked file with GPU code that spans the most
    shared_saving: int = 0  # what packs would save of the files that belong to no target
    cut: bool = False  # there are cut files, packs or compressed Tensile files
    unopened: int = 0  # files that may hold code that was not seen

    @property
    def near_link_limit(self) -> bool:
        return self.largest is not None and self.largest[1] >= NEAR_LINK_LIMIT

    @property
    def shared(self) -> int:
        """Host code, and the files that do not depend on the GPU."""
        return self.size - sum(usage.stored for usage in self.targets.values())

    @property
    def saved_by_packs(self) -> int:
        return self.shared_saving + sum(usage.saved_by_packs for usage in self.targets.values())

    def group_size(self, group: str) -> int:
        return sum(self.targets[target].size for target in self.groups[group])

    def size_with_only(self, group: str) -> int:
        """What a machine that installs this group alone would hold."""
        return self.shared + sum(self.targets[target].stored for target in self.groups[group])


def summarise(archmap: ArchMap, members: Sequence[Member]) -> Summary:
    usages: dict[Target, list[Usage]] = defaultdict(list)
    formats: Counter[str] = Counter()
    spans = []
    savings = _tensile_savings(members)
    for member in members:
        if member.tensile and member.tensile.left_out:
            continue
        if member.named_target and member.kind == "file":
            usages[member.named_target].append(_file_usage(member, savings.pop(member.path, 0)))
            continue
        for pack in member.binary.inside if member.binary else ():
            if pack.named_target:
                usages[pack.named_target].append(_file_usage(pack, 0))
        formats.update(bundle.format for bundle in member.bundles)
        if member.binary and member.bundles and not member.stub:
            for target, usage in _bundle_usages(member.binary):
                usages[target].append(usage)
            if member.elf and member.elf.span:
                spans.append((member.path, member.elf.span))

    targets = {}
    for target in in_order(archmap, usages):
        columns = zip(*usages[target], strict=True)
        targets[target] = Usage(*map(sum, columns))
    groups = {}
    for group in archmap.default_groups:
        if found := tuple(target for target in targets if target.processor in group.processors):
            groups[group.name] = found
    return Summary(
        size=sum(member.size for member in members),
        targets=targets,
        groups=groups,
        formats=formats,
        largest=max(spans, key=lambda pair: pair[1], default=None),
        shared_saving=sum(savings.values()),
        cut=any(member.stub or member.pack or member.tensile for member in members),
        unopened=sum(member.unopened is not None for member in members),
    )


def _tensile_savings(members: Sequence[Member]) -> dict[str, int]:
    """By path, what compression would save of each plain Tensile file."""
    readings = {member.elf.tensile_reading for member in members if member.elf}
    if readings.isdisjoint((Reading.KNOWN, Reading.THROUGH_LOADER)):
        return {}
    kinds = defaultdict(list)
    for member in members:
        if member.kind == "file" and not member.tensile and tensilereader.reader_of(member.path):
            is_compressed_bundle = any(bundle.compression for bundle in member.bundles)
            kinds[posixpath.splitext(member.path)[1], is_compressed_bundle].append(member)

    savings = {}
    for (_, is_compressed_bundle), files in kinds.items():
        share = _TYPICAL_OF_A_COMPRESSED_BUNDLE if is_compressed_bundle else _TYPICAL_OF_TENSILE
        if measured := [file for file in files if file.compressed_size]:
            after = sum(file.compressed_size or 0 for file in measured)
            share = after / sum(file.size for file in measured)
        for file in files:
            savings[file.path] = file.size - (file.compressed_size or int(file.size * share))
    return savings


def _file_usage(member: Member, saving: int) -> Usage:
    """Of a per-ISA data file or a pack."""
    entries = [entry for bundle in member.bundles for entry in bundle.entries]
    debug = sum(entry.code.debug_bytes for entry in entries if entry.code)
    if not member.pack:
        size = member.tensile.size if member.tensile else member.size
        usage = Usage(data=size, debug=debug, stored=member.size)
        return usage._replace(saved_by_packs=saving, in_group=member.size - saving)
    if member.path.endswith(".debug"):  # a second copy of the code, for the debugger
        return Usage(data=member.size, debug=member.size, stored=member.size)
    return Usage(code=sum(entry.size for entry in entries), debug=debug, stored=member.size)


def _bundle_usages(binary: Binary) -> Iterator[tuple[Target, Usage]]:
    shrinkage = binary.shrinkage or TYPICAL
    for bundle in binary.bundles:
        total = sum(entry.size for entry in bundle.entries) or 1
        cuttable = binary.is_linked and bundle.format in BUNDLE_FORMATS
        for entry in bundle.entries:
            if not entry.target:
                continue
            share = bundle.size * entry.size // total
            debug = entry.code.debug_bytes if entry.code else 0
            plain = share if bundle.format == "plain" else 0
            packed = int(max(entry.size - debug, 0) * shrinkage.in_packs)
            usage = Usage(
                code=entry.size,
                debug=debug,
                stored=share,
                plain=plain,
                compressed=int(plain * shrinkage.compressed),
                saved_by_packs=share - packed if cuttable else 0,
                in_group=packed if cuttable else 0,
            )
            yield entry.target, usage


def nothing_to_do(summary: Summary) -> str | None:
    """Why no change to the packaging can help, or None if one might."""
    if summary.cut and not summary.saved_by_packs:
        return "its GPU code is in packs already"
    if summary.targets:
        return None
    if summary.unopened:
        return f"no AMD GPU code was seen, with {counted(summary.unopened, 'file')} not opened"
    return "there is no AMD GPU code"


def compression_obstacle(archmap: ArchMap, suite: Suite | None) -> str | None:
    """Why --offload-compress is no remedy on this suite or, without one, in general."""
    suites = [suite] if suite else list(archmap.suites.values())
    able = [each for each in suites if each.bundles != ("plain",)]
    aborting = [each.name for each in able if each.compressed_bundles_abort]
    if not suites or (able and not aborting):
        return None
    obstacles = []
    if aborting:
        obstacles.append(f"it aborts programs on {' and '.join(aborting)}")
    if unable := [each.name for each in suites if each not in able]:
        obstacles.append(f"{' and '.join(unable)} cannot read it")
    return "; ".join(obstacles)

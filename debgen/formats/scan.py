"""Find the GPU code in a file, package or directory."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Literal

from debgen.base.errors import UserError
from debgen.formats import (
    ar,
    deb,
    elf,
    join,
    limits,
    mentions,
    pack,
    sample,
    stub,
    tensilefile,
    tensilereader,
    tree,
    unopened,
    wheel,
)
from debgen.formats.bundle import FATBIN, BundleReader, is_bundle
from debgen.formats.codeobject import CodeReader, is_code_object
from debgen.formats.model import Binary, Bundle, Contents, Entry, Member, Scan
from debgen.formats.region import Region, Spool, corrupt, open_region
from debgen.formats.target_id import BUNDLE_FORMATS, KnownProcessors, Target
from debgen.formats.targets import CODE_OBJECT_SUFFIXES, CODE_SUFFIXES, named_target

HEAD_SIZE = 32
_DEB = ar.MAGIC + b"debian-binary"
_KPACK_MARK = ".rocm_kpack_ref"
_TENSILE_INDEX = re.compile(r"TensileLibrary(?:_(?:lazy_)?gfx[^._]*)?\.dat")
_CODE_SUFFIX = re.compile("|".join(rf"{re.escape(suffix)}\b" for suffix in CODE_SUFFIXES))
_DEFAULT = Scan()


def input_kind(path: str | os.PathLike[str]) -> Literal["file", "deb", "wheel", "directory"]:
    if os.path.isdir(path):
        return "directory"
    with open_region(path) as region:
        head = region.peek(0, HEAD_SIZE)
        if head.startswith(_DEB) or os.fspath(path).endswith(".deb"):
            return "deb"
        if head.startswith(b"PK\x03\x04"):
            return "wheel"
        if is_binary(head):
            return "file"
        if kind := unopened.kind_of(os.path.basename(path), region.peek(0, unopened.HEAD_SIZE)):
            raise UserError(
                f"not opened, since debgen reads no {kind}",
                remedy="unpack it, and name the directory",
            )
        if head.startswith(b"!<thin>\n"):
            raise UserError("a thin archive holds no code", remedy="name its object files")
        if not head:
            raise UserError("the file is empty", remedy="download or build it again")
        raise UserError(
            "not an ELF file, static archive, offload bundle, .deb or wheel",
            remedy="name one of those, or a directory",
        )


def is_binary(head: bytes) -> bool:
    if is_bundle(head) or pack.is_pack(head) or tensilefile.is_tensile_file(head):
        return True
    return head.startswith((elf.MAGIC, ar.MAGIC)) and not head.startswith(_DEB)


def read_path(
    path: str | os.PathLike[str], archmap: KnownProcessors, scan: Scan = _DEFAULT
) -> Contents:
    """Cut files come back as they are. read_joined() finds their packs too."""
    kind = input_kind(path)
    if kind == "deb":
        return read_deb(path, archmap, scan)
    with open_scanner(archmap, scan) as scanner:
        if kind == "directory":
            return Contents(kind, tuple(scanner.directory(os.fspath(path))))
        with open_region(path) as region:
            if kind == "wheel":
                return Contents(kind, tuple(scanner.wheel(region)))
            member = scanner.named(Member(os.path.basename(path), "file", region.size))
            return Contents(kind, (scanner.file(member, region),))


def read_joined(
    path: str | os.PathLike[str], archmap: KnownProcessors, scan: Scan = _DEFAULT
) -> Contents:
    """Like read_path(), with each cut file joined to the packs that the loader would find."""
    contents = read_path(path, archmap, scan)
    if contents.kind in ("deb", "wheel"):
        return contents._replace(members=tuple(join.join(contents.members)))
    root = os.fspath(path) if contents.kind == "directory" else os.path.dirname(path) or "."
    with open_scanner(archmap, scan) as scanner:
        members = join.join_on_disk(contents.members, root, scanner.outside)
    return contents._replace(members=tuple(members))


def read_files(
    root: str, paths: Iterable[str], archmap: KnownProcessors, scan: Scan = _DEFAULT
) -> list[Member]:
    """Those of these paths below `root` that exist, such as an installed package's. Not joined."""
    with open_scanner(archmap, scan) as scanner:
        return [scanner.on_disk(root, member) for member in tree.listed(root, paths)]


def read_deb(
    path: str | os.PathLike[str], archmap: KnownProcessors, scan: Scan = _DEFAULT
) -> Contents:
    with open_region(path) as region, open_scanner(archmap, scan) as scanner:
        control_tar, data_tar = deb.tarballs(region)
        control = deb.control_of(control_tar)
        items = deb.walk(data_tar, scan.progress)
        return Contents("deb", tuple(scanner.streamed(i.member, i.chunks) for i in items), control)


@contextmanager
def open_scanner(archmap: KnownProcessors, scan: Scan) -> Iterator["Scanner"]:
    with Spool() as files, Spool() as bundles:
        yield Scanner(archmap, scan, files, bundles)


def _noted_if_unopened(member: Member, head: bytes) -> Member:
    kind = unopened.kind_of(member.path, head)
    # A per-ISA data file is accounted for by its name. Only its code would be news.
    is_data = member.named_target and not _CODE_SUFFIX.search(member.path)
    return replace(member, unopened=kind) if kind and not is_data else member


class Scanner:
    """Reads one file after another, and adds what it finds to the file's Member."""

    def __init__(self, archmap: KnownProcessors, scan: Scan, files: Spool, bundles: Spool) -> None:
        self._archmap = archmap
        self._scan = scan
        self._files = files
        self._unpacked = bundles
        self._codes = CodeReader(archmap)
        self._bundles = BundleReader(self._codes, bundles)
        self._sampler = sample.TensileSampler()

    def named(self, member: Member) -> Member:
        """With the target that its name gives, if it is a per-ISA data file."""
        target = member.kind != "directory" and named_target(member.path, self._archmap)
        return replace(member, named_target=target) if target else member

    def _binary(self, region: Region, member: Member) -> Binary | None:
        head = region.peek(0, HEAD_SIZE)
        if is_code_object(head) or (head[:4] == elf.MAGIC and member.path.endswith(".hsaco")):
            return Binary("code-object", None, (self._bare(region, member),))
        if head.startswith(elf.MAGIC):
            return self._host_file(elf.Elf(region), member)
        if pack.is_pack(head):
            return self._pack(region)
        if is_bundle(head):
            return Binary("bundle", None, tuple(b for b, _ in self._bundles.walk(region)))
        if is_binary(head):
            return Binary("archive", None, tuple(self._in_archive(region)))
        return None

    def _host_file(self, file: elf.Elf, member: Member) -> Binary:
        facts = file.facts()
        if tensilereader.library_named(facts.soname or ""):
            facts = facts._replace(tensile_reading=tensilereader.reading_of(file))
        if file.named(_KPACK_MARK):
            return Binary("elf", facts, (), kpacked=True)
        for section in file.named(FATBIN)[:1]:
            if stub.is_stub(file.data(section).peek(0, HEAD_SIZE)):
                table = stub.read(file.data(section))
                inside = tuple(self._inside_packs(file.data(section), table))
                return Binary("elf", facts, (), stub=table, inside=inside)
        binary = Binary("elf", facts, tuple(self._bundles.in_elf(file)))
        cuttable = [b for b in binary.bundles if b.format in BUNDLE_FORMATS and b.targets]
        if self._scan.measure and binary.is_linked and cuttable:
            listed = self._archmap.library(facts.soname or os.path.basename(member.path))
            shrinkage = sample.measure(
                file.region, cuttable, self._unpacked, on_demand=listed.on_demand
            )
            return binary._replace(shrinkage=shrinkage)
        return binary

    def _inside_packs(self, section: Region, table: stub.Stub) -> Iterator[Member]:
        for entry in table.packs:
            if entry.place != "inside":
                continue
            member = Member("", "file", entry.size, named_target=entry.target)
            try:
                yield replace(member, binary=self._pack(stub.inside_pack(section, entry)))
            except UserError as error:
                yield member.with_error(error)

    def _verifies(self, target: Target) -> bool:
        verify = self._scan.verify_packs
        return verify(target) if callable(verify) else verify

    def _pack(self, region: Region) -> Binary:
        header = pack.read_header(region)
        codes = {}
        if self._verifies(header.target):
            codes = {number: self._codes.read(code) for number, code in pack.code_objects(region)}
        bundles = []
        for number, (offset, size) in enumerate(header.index):
            if size:
                entry = Entry(str(header.target), header.target, offset, size, codes.get(number))
                bundles.append(Bundle("pack", 0, size, (entry,)))
        return Binary("pack", None, tuple(bundles), pack=header)

    def _bare(self, region: Region, member: Member) -> Bundle:
        code = self._codes.read(region)
        target = code.target or member.named_target
        if target is None:
            raise corrupt(f"the code object cannot load: {code.damage or 'it names no ISA'}")
        return Bundle("bare", 0, region.size, (Entry(str(target), target, 0, region.size, code),))

    def _in_archive(self, region: Region) -> Iterator[Bundle]:
        for _, data in ar.members(region):
            head, base = data.peek(0, HEAD_SIZE), data.start - region.start
            if is_code_object(head):
                yield self._bare(data, Member("", "file"))._replace(offset=base)
            elif head.startswith(elf.MAGIC):
                yield from self._bundles.in_elf(elf.Elf(data), base)
            elif is_bundle(head):
                yield from (bundle for bundle, _ in self._bundles.walk(data, base))

    def _wanted(self, member: Member) -> bool:
        want = self._scan.want
        return bool(want and member.size <= limits.CONTENT_BYTES and want(member))

    def _samples(self, member: Member) -> bool:
        return self._scan.measure and self._sampler.wants(member)

    def _in_container(self, member: Member, region: Region) -> Member:
        """Like file(), but one file's damage does not stop the reading of the others."""
        if self._wanted(member):
            member = replace(member, content=region.read(0, region.size))
        try:
            return self.file(member, region)
        except UserError as error:
            return member.with_error(error)

    def file(self, member: Member, region: Region) -> Member:
        if tensilefile.is_tensile_file(region.peek(0, HEAD_SIZE)):
            return self._compressed_file(member, region)
        if self._samples(member):
            size = self._sampler.measure(member, region, self._unpacked)
            member = replace(member, compressed_size=size)
        return self._plain_file(member, region)

    def _plain_file(self, member: Member, region: Region) -> Member:
        binary = self._binary(region, member)
        if binary is None:
            head = region.peek(0, unopened.HEAD_SIZE)
            if mentions.is_index(member.path, head):
                return replace(member, mentions=mentions.in_index(region))
            return _noted_if_unopened(member, head)
        member = replace(member, binary=binary)
        if binary.pack:
            member = replace(member, named_target=binary.pack.target)
        if binary.kpacked:
            member = replace(member, unopened=unopened.KPACKED)
        member = replace(member, mentions=mentions.in_library(member, region))
        if self._scan.visit:
            self._scan.visit(member, region)
        return member

    def _compressed_file(self, member: Member, region: Region) -> Member:
        """One of Tensile's files, as its library will see it."""
        header = tensilefile.read_header(region)
        # In a group's package, only the header has the file's name.
        target = member.named_target or named_target(header.name, self._archmap)
        member = replace(member, named_target=target, tensile=header)
        if header.left_out:
            return member
        verifies = self._verifies(target) if target else self._scan.verify_packs
        if verifies or _TENSILE_INDEX.fullmatch(header.name):
            with Spool() as spool:
                try:
                    plain = spool.hold(tensilefile.plain_chunks(region))
                    found = self._plain_file(replace(member, path=header.name), plain)
                except UserError as error:
                    package = tensilefile.package_of_stored(member.path)
                    remedy = f"reinstall {package}" if package else header.remedy
                    return replace(member, error=error.cause, remedy=remedy)
            return replace(found, path=member.path)
        if target and header.name.endswith(CODE_OBJECT_SUFFIXES):
            entry = Entry(str(target), target, 0, header.size, None)
            bundle = Bundle("bare", 0, header.size, (entry,))
            return replace(member, binary=Binary("code-object", None, (bundle,)))
        return member

    def streamed(self, member: Member, chunks: Iterator[bytes]) -> Member:
        """A member of a .deb or wheel. Its first bytes decide whether the rest is read."""
        member = self.named(member)
        if member.kind != "file":
            return member
        first = next(chunks, b"")
        is_read = is_binary(first) or mentions.is_index(member.path, first)
        if not (is_read or self._wanted(member) or self._samples(member)):
            return _noted_if_unopened(member, first)
        return self._in_container(member, self._files.hold(chain([first], chunks)))

    def wheel(self, region: Region) -> Iterator[Member]:
        with wheel.open_wheel(region) as archive:
            for header in archive.infolist():
                if self._scan.progress:
                    self._scan.progress(header.header_offset, region.size)
                yield self.streamed(wheel.member_of(header), wheel.chunks(archive, header))

    def directory(self, root: str) -> Iterator[Member]:
        done = 0
        for member in tree.walk(root):
            yield self.on_disk(root, member)
            done += member.size
            if self._scan.progress and member.kind == "file":
                self._scan.progress(done, 0)

    def on_disk(self, root: str, member: Member) -> Member:
        member = self.named(member)
        if member.kind != "file":
            return member
        try:
            with open_region(os.path.join(root, member.path)) as region:
                return self._in_container(replace(member, size=region.size), region)
        except UserError as error:
            return member.with_error(error)

    def outside(self, path: str) -> Member:
        """A file that the input does not hold, but leads to."""
        return self.on_disk("", Member(path, "file"))

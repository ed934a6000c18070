"""Turn NAME.deb into NAME-slim.deb. Nothing is unpacked under its own name."""

import tarfile
import tempfile
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from debgen.base import names
from debgen.base.errors import UserError
from debgen.formats import deb, debwriter, limits, streams
from debgen.formats.model import DebControl, Member
from debgen.formats.region import Region, Spool, corrupt
from debgen.formats.target_id import Target
from debgen.gpus.needs.coverage import in_order
from debgen.machine.slim import verdict
from debgen.machine.slim.control import original_name, slim_control, slim_script, update_notes
from debgen.machine.slim.files import Slimmer, naming_errors
from debgen.machine.slim.tally import Tally
from debgen.packs.cut import verify
from debgen.packs.cut.sink import Sink

# dh_python3 puts a script here that names the package, as the maintainer scripts do.
_PYTHON_HOOKS = "usr/share/python3/runtime.d/"


class _Staged(NamedTuple):
    member: Member
    header: tarfile.TarInfo
    contents: Region | None = None  # None for all but files, and in a dry run
    passed_over: bool = False  # a file that was not read, because it seemed about to go


def slim_deb(
    region: Region,
    descriptor: int | None,
    scratch: str | None,
    slimmer: Slimmer,
    compression: str | None,
) -> None:
    """Write to `descriptor`, with temporary files in `scratch`; with None, only count."""
    control_tar, data_tar = deb.tarballs(region)
    control = deb.control_of(control_tar)
    name = original_name(control)
    with tempfile.TemporaryFile(dir=scratch) as store:
        place = None if descriptor is None else store.fileno()
        staged = _stage_until_settled(data_tar, name, place, scratch, slimmer)
        slimmer.tally.notes += update_notes(control)
        if descriptor is None:
            return
        verdict.conclude(slimmer)  # A refusal should not wait for the compressor.
        same = data_tar.suffix if data_tar.suffix in streams.SUFFIXES.values() else ".xz"
        suffix = streams.SUFFIXES[compression] if compression else same
        _write(descriptor, control_tar, control, staged + _doc_link(staged, name), suffix, slimmer)


def _stage_until_settled(
    tarball: deb.Tarball, name: str, store: int | None, scratch: str | None, slimmer: Slimmer
) -> list[_Staged]:
    """A link late in the archive can save a file that was passed over or slimmed: read again."""
    needed: set[str] = set()
    while True:
        slimmer.tally = Tally()
        protected = len(slimmer.exclusions.link_targets)
        Sink(store).finish(0)
        staged = list(_stage(tarball, name, store, scratch, slimmer, needed))
        going = slimmer.plan_removals([item.member for item in staged])
        staged = [item for item in staged if item.member.path not in going]
        late = {item.member.path for item in staged if item.passed_over}
        if not late and protected == len(slimmer.exclusions.link_targets):
            return staged
        needed |= late


def _stage(
    tarball: deb.Tarball,
    name: str,
    store: int | None,
    scratch: str | None,
    slimmer: Slimmer,
    needed: Collection[str],
) -> Iterator[_Staged]:
    """Put the new contents of each file that may stay in `store`, one after another."""
    end = 0
    seen: set[str] = set()
    with Spool(scratch) as spool:
        for item in deb.walk(tarball, slimmer.progress):
            member = slimmer.named(item.member)
            _check_name(member, seen)
            seen.add(member.path)
            if member.kind != "file":
                yield _Staged(member, item.header)
            elif slimmer.may_remove(member) and member.path not in needed:
                yield _Staged(member, item.header, passed_over=True)
            else:
                chunks = item.chunks
                if member.path.startswith(_PYTHON_HOOKS) and member.size < limits.CONTROL_BYTES:
                    chunks = iter([slim_script(b"".join(chunks), name)])
                sink = Sink(store, end)
                size = _stage_file(member, chunks, sink, spool, slimmer)
                yield _Staged(member, item.header, sink.finish(size))
                end += size


def _check_name(member: Member, seen: Collection[str]) -> None:
    if member.kind == "hardlink" and member.link not in seen:
        raise corrupt(f"the hard link {member.path!r} leads to no file")
    if member.kind != "directory" and member.path in seen:
        raise corrupt(f"the package holds {member.path!r} twice")
    if "\n" in member.path:
        cause = f"the name {member.path!r} has a newline, which md5sums cannot hold"
        raise UserError(cause, remedy="rebuild the package without it")


def _stage_file(
    member: Member, rest: Iterator[bytes], sink: Sink, spool: Spool, slimmer: Slimmer
) -> int:
    first = next(rest, b"")
    chunks: Iterable[bytes] = chain([first], rest)
    if slimmer.looks_into(member, first):
        fat = spool.hold(chunks)
        with naming_errors(member):
            size = slimmer.slim(member, fat, sink)
        if size is not None:
            return size
        chunks = fat.chunks()
    size = 0
    for chunk in chunks:
        sink.write(size, chunk)
        size += len(chunk)
    return size


def _doc_link(staged: list[_Staged], name: str) -> list[_Staged]:
    """Other packages may link to the old directory, so it stays, and the new name leads to it."""
    by_path = {item.member.path: item for item in staged}
    old, new = f"usr/share/doc/{name}", f"usr/share/doc/{names.slim(name)}"
    if old not in by_path or new in by_path:
        return []
    header = debwriter.tar_header(new, tarfile.SYMTYPE, 0o777, by_path[old].header.mtime)
    header.linkname = name
    return [_Staged(Member(new, "symlink", link=name), header)]


def _declared_targets(slimmer: Slimmer) -> str:
    """The bundles' targets, and the ISAs that only data files have, less what was not asked for."""
    targets = set(filter(slimmer.chooser.could_use, slimmer.tally.kept_code))
    with_code = {target.processor for target in targets}
    for target in filter(slimmer.chooser.could_use, slimmer.tally.kept_data):
        if target.processor not in with_code:
            targets.add(Target(target.processor))
    return " ".join(map(str, in_order(slimmer.archmap, targets)))


def _write(
    descriptor: int,
    control_tar: deb.Tarball,
    control: DebControl,
    staged: list[_Staged],
    suffix: str,
    slimmer: Slimmer,
) -> None:
    file_sums, link_sums = {}, {}
    for member, header, contents, _ in staged:
        if contents:
            header.size = contents.size
            file_sums[member.path] = debwriter.md5(contents.chunks())
        elif member.kind == "hardlink" and member.link in file_sums:
            link_sums[member.path] = file_sums[member.link]
    installed = debwriter.installed_size(item.header for item in staged)
    targets, removed = _declared_targets(slimmer), slimmer.tally.removed
    files = slim_control(control, targets, installed, file_sums | link_sums, removed)

    old_headers = {item.member.path: item.header for item in deb.walk(control_tar)}
    mtime = min(max(int(old_headers["control"].mtime), 0), 10**12 - 1)  # as ar can hold it
    entries: list[debwriter.TarEntry] = [
        (debwriter.tar_header("", tarfile.DIRTYPE, 0o755, mtime), None)
    ]
    for name, data in sorted(files.items()):
        header = old_headers.get(name) or debwriter.tar_header(name, tarfile.REGTYPE, 0o644, mtime)
        entries.append((header, Region.of(data)))

    def data_chunks() -> Iterator[bytes]:
        done, total = 0, slimmer.tally.after
        for chunk in debwriter.tar_chunks((item.header, item.contents) for item in staged):
            done += len(chunk)
            slimmer.progress(done, total)
            yield chunk

    debwriter.write_deb(descriptor, debwriter.tar_chunks(entries), data_chunks(), suffix, mtime)
    _read_back(descriptor, file_sums, files, slimmer)


def _read_back(
    descriptor: int, sums: dict[str, str], control_files: dict[str, bytes], slimmer: Slimmer
) -> None:
    with verify.reading_back(), open(descriptor, "rb", closefd=False) as file:
        control_tar, data_tar = deb.tarballs(Region(descriptor, 0, file.seek(0, 2)))
        found = {}
        for item in deb.walk(data_tar, slimmer.progress):
            if item.member.kind == "file":
                found[item.member.path] = debwriter.md5(item.chunks)
        if found != sums or deb.control_of(control_tar).files != control_files:
            raise UserError("a file differs")

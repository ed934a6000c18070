"""What convert tells of its result, as text and as JSON."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from debgen.base import names
from debgen.base.wording import printable, table
from debgen.repository import enabling
from debgen.repository.job import ConvertResult, Handled
from debgen.repository.state import Record

_FILE_KEYS = ("package", "file", "size", "installed_size")


def _size_columns(record: Record) -> list[str]:
    """What is installed with every group, and the least and most with one group."""
    sizes = {file.package: file.installed_size for file in record.files}
    together = sum(size for name, size in sizes.items() if not name.endswith(names.DBGSYM_SUFFIX))
    groups = [sizes[names.group_package(record.package, group)] for group in record.offered_groups]
    if not groups:
        return [_mib(together), ""]
    least, most = (_mib(sizes[record.package] + size) for size in (min(groups), max(groups)))
    return [_mib(together), least if least == most else f"{least}-{most}"]


def _mib(size: int) -> str:
    return f"{size / (1 << 20):,.0f}" if size >= 10 << 20 else f"{size / (1 << 20):.1f}"


def lines(result: ConvertResult, dry_run: bool) -> Iterator[str]:
    records = [handled.record for handled in result.packages if handled.record]
    is_limited = any(0 < len(record.offered_groups) < len(record.groups) for record in records)
    together = "Chosen groups" if is_limited else "All GPUs"
    rows = [["Installed MiB", "Version", "Before", together, "One group", ""]]
    for handled in result.packages:
        original, record = handled.original, handled.record
        if record is None:
            fetch = "" if original.path else f"fetch ({_mib(original.size)} MiB) and "
            yield f"Would {fetch}convert {original.package} {original.version}."
        elif record.kind == "converted":
            sizes = [_mib(original.installed_size), *_size_columns(record)]
            note = "" if handled.is_new else "unchanged"
            rows.append([record.package, record.version, *sizes, note])
        else:
            verb = "copied unchanged" if record.kind == "copied" else "left out"
            yield f"{original.package} is {verb}: {record.reason}."
        for notice in record.notices if record else ():
            yield printable(f"{original.package}: {notice}")
    if len(rows) > 1:
        yield from table(rows, "<<>>><")
    if dry_run:
        yield f"This needs about {_mib(result.space_needed)} MiB of free space."


def how_to_use(directory: Path, signed: bool) -> Iterator[str]:
    if enabling.source_line(directory, signed):
        yield "\nTo use the repository:"
        refresh = f"debgen convert -o {shlex.quote(str(directory))}"
    else:
        yield f"\napt must not trust {directory}, which a user can write. To use a copy of it:"
        refresh = f"sudo debgen convert -o {enabling.place_for_a_copy(directory)}"
    for command in enabling.commands(directory, signed):
        yield f"  {command}"
    yield f"To take in new versions later: {refresh}"


def as_json(result: ConvertResult, directory: Path) -> dict[str, object]:
    """Sizes are in bytes."""
    return {
        "directory": str(directory.resolve()),
        "source": enabling.source_line(directory, bool(result.key)),
        "commands": enabling.commands(directory, bool(result.key)),
        "key": result.key,
        "space_needed": result.space_needed,
        "packages": [_package_json(handled) for handled in result.packages],
    }


def _package_json(handled: Handled) -> dict[str, object]:
    original = handled.original
    record = handled.record or Record(*original.key, "to-convert", "", original.version, 0)
    is_unchanged = record.kind == "converted" and not handled.is_new
    return {
        "package": original.package,
        "architecture": original.architecture,
        "status": "unchanged" if is_unchanged else record.kind,
        "reason": record.reason or None,
        "original": {
            "version": original.version,
            "size": original.size,
            "installed_size": original.installed_size,
        },
        "version": record.version or None,
        "groups": record.groups,
        "notices": record.notices,
        "files": [{key: getattr(file, key) for key in _FILE_KEYS} for file in record.files],
    }

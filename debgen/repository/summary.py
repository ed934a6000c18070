"""What convert tells of its result, as text and as JSON."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from debgen.base import names
from debgen.base.wording import printable, table
from debgen.repository import enabling
from debgen.repository.job import ConvertResult, Handled
from debgen.repository.state import Record


def _status(handled: Handled) -> str:
    if handled.record is None:
        return "to-convert"
    if handled.record.kind == "converted" and not handled.is_new:
        return "unchanged"
    return handled.record.kind


def installed_sizes(record: Record) -> tuple[int, dict[str, int]]:
    """In bytes, with every group; and with each group alone."""
    sizes = {f.package: f.installed_size for f in record.files}
    everything = sum(size for name, size in sizes.items() if not name.endswith(names.DBGSYM_SUFFIX))
    alone = {}
    for group in record.offered_groups:
        own = sizes[names.group_package(record.package, group)]
        alone[group] = own + sizes[record.package]
    return everything, alone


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
            everything, alone = installed_sizes(record)
            span = dict.fromkeys(_mib(pick(alone.values())) for pick in (min, max) if alone)
            sizes = [_mib(original.installed_size), _mib(everything), "-".join(span)]
            rows.append(
                [record.package, record.version, *sizes, "" if handled.is_new else "unchanged"]
            )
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
    copy = enabling.needs_copy(directory, signed)
    if copy:
        yield f"\napt must not trust {directory}, which a user can write. To use a copy of it:"
    else:
        yield "\nTo use the repository:"
    for command in enabling.commands(directory, signed):
        yield f"  {command}"
    refresh = (
        f"sudo debgen convert -o {copy}"
        if copy
        else f"debgen convert -o {shlex.quote(str(directory))}"
    )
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
    original, record = handled.original, handled.record
    return {
        "package": original.package,
        "architecture": original.architecture,
        "status": _status(handled),
        "reason": record.reason or None if record else None,
        "original": {
            "version": original.version,
            "size": original.size,
            "installed_size": original.installed_size,
        },
        "version": record.version or None if record else None,
        "groups": record.groups if record else {},
        "notices": record.notices if record else [],
        "files": [
            {
                "package": f.package,
                "file": f.file,
                "size": f.size,
                "installed_size": f.installed_size,
            }
            for f in (record.files if record else ())
        ],
    }

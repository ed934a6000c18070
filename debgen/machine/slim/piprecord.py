"""Keep RECORD, pip's list of a wheel's files, true, and say what the wheel was cut for."""

import base64
import csv
import glob
import hashlib
import io
import json
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from debgen.base.errors import UserError
from debgen.base.textfile import decode, read_bytes, read_or_empty
from debgen.formats import limits
from debgen.formats.region import corrupt, errors_in, open_region
from debgen.formats.target_id import Target, parse_targets
from debgen.gpus.needs.coverage import in_order
from debgen.machine.slim.files import Slimmer

LABEL = "debgen-slim.json"  # beside RECORD
LABEL_FORMAT = 1
SIGNATURES = (".jws", ".p7s")  # of RECORD, and false once that changes

Digest = tuple[str, str]  # the hash and the size, as RECORD writes them


def digest(chunks: Iterable[bytes]) -> Digest:
    sha256, size = hashlib.sha256(), 0
    for chunk in chunks:
        sha256.update(chunk)
        size += len(chunk)
    return f"sha256={base64.urlsafe_b64encode(sha256.digest()).decode().rstrip('=')}", str(size)


def label(slimmer: Slimmer, dropped: Iterable[Target], earlier: str) -> bytes:
    """`earlier` is the label of an earlier cut. A reinstall brings back what either dropped."""
    all_dropped = in_order(slimmer.archmap, {*dropped, *dropped_in(earlier)})
    fields = {
        "format": LABEL_FORMAT,
        "cut_for": str(slimmer.request),
        "kept": list(map(str, slimmer.kept_targets())),
        "dropped": list(map(str, all_dropped)),
    }
    return (json.dumps(fields, indent=2) + "\n").encode()


def dropped_in(label_text: str) -> tuple[Target, ...]:
    """Nothing, for a label that is missing or damaged."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        return parse_targets(json.loads(label_text)["dropped"])
    return ()


def parse(data: bytes) -> list[list[str]]:
    try:
        rows = csv.reader(io.StringIO(decode(data, "RECORD"), newline=""))
        return [row for row in rows if row]
    except UserError as error:
        raise corrupt(f"RECORD is not valid ({error.cause})") from None
    except csv.Error as error:
        raise corrupt(f"RECORD is not valid ({error})") from None


def rewritten(rows: list[list[str]], digests: Mapping[str, Digest], gone: Collection[str]) -> bytes:
    """RECORD with these digests and without these names. A row that had no hash gets none."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for name, *rest in rows:
        if name not in gone:
            writer.writerow([name, *(digests[name] if name in digests and any(rest) else rest)])
    return text.getvalue().encode()


def with_label(rows: list[list[str]], record: str, data: bytes) -> list[list[str]]:
    """`record` is RECORD's own name, in the form that its rows have."""
    name = record.removesuffix("RECORD") + LABEL
    return [*(row for row in rows if row[0] != name), [name, *digest([data])]]


def is_record(path: str) -> bool:
    return path.endswith(".dist-info/RECORD")


def records_above(directory: str) -> list[str]:
    """The RECORDs that may list what lies in this directory, as those of site-packages do."""
    found = []
    while True:
        found += glob.glob(os.path.join(glob.escape(directory), "*.dist-info/RECORD"))
        if directory == os.path.dirname(directory):
            return found
        directory = os.path.dirname(directory)


def installed_updates(
    record: str, root: str, new_files: Mapping[str, str], slimmer: Slimmer
) -> dict[str, bytes]:
    """The new label and RECORD of an installed wheel, by path. Nothing, if it is not affected.

    All paths are absolute. `root` is the slimmed directory, and `new_files` says where each changed
    file's new contents lie.
    """
    removed = {os.path.join(root, path) for path in slimmer.tally.removed}
    site = os.path.dirname(os.path.dirname(record))
    data = read_bytes(record, limits.CONTROL_BYTES)
    # Another package's RECORD is none of our business, even if it is damaged.
    base_names = {os.fsencode(os.path.basename(path)) for path in (*new_files, *removed)}
    if not any(name in data for name in base_names):
        return {}
    with errors_in(record):
        rows = parse(data)
    digests, gone = {}, set()
    for name, *_ in rows:
        path = os.path.normpath(os.path.join(site, name))
        if path in removed:
            gone.add(name)
        elif path in new_files:
            with open_region(new_files[path]) as region:
                digests[name] = digest(region.chunks())
    if not digests and not gone:
        return {}
    changed = [os.path.relpath(os.path.join(site, name), root) for name in (*digests, *gone)]
    label_path = os.path.join(os.path.dirname(record), LABEL)
    label_data = label(slimmer, slimmer.dropped_from(changed), read_or_empty(label_path))
    rows = with_label(rows, os.path.relpath(record, site), label_data)
    return {label_path: label_data, record: rewritten(rows, digests, gone)}

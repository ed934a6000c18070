"""The control files of a slimmed package."""

import hashlib
import re
import textwrap
from collections.abc import Collection, Mapping

from debgen.base import deb822, names, relations
from debgen.base.deb822 import Stanza
from debgen.base.errors import UserError
from debgen.formats.model import DebControl
from debgen.packs import scripts

_NOTE = "\n .\n Cut down by debgen slim to the GPU code for:\n "
_FORMS = {
    "Package": names.PACKAGE_NAME,
    "Version": r"[A-Za-z0-9.+~:-]+",
    "Architecture": r"[a-z0-9-]+",
}


def original_name(control: DebControl) -> str:
    """NAME, of NAME or of an earlier NAME-slim. A package that cannot be slimmed is refused."""
    fields = control.fields
    for name, form in _FORMS.items():
        if not re.fullmatch(form, fields[name]):
            raise UserError(
                f"{fields[name][:80]!r} is no valid {name}", remedy="rebuild the package"
            )
    provided = relations.names(fields.get("Provides", ""))
    if any(name.startswith(names.CODE_PREFIX) for name in provided):
        raise UserError(
            "this is a variant of a split, whose other packages rely on its list of ISAs",
            remedy="it holds one group already; install it as it is",
        )
    stem = fields["Package"].removesuffix(names.SLIM_SUFFIX)
    return stem if stem in provided else fields["Package"]


def file_name(control: DebControl) -> str:
    version = control.fields["Version"].split(":", 1)[-1]
    return f"{names.slim(original_name(control))}_{version}_{control.fields['Architecture']}.deb"


def update_notes(control: DebControl) -> list[str]:
    """What becomes of NAME-slim when the archive moves on."""
    name = original_name(control)
    notes = [
        f"apt does not update {names.slim(name)}, not even for security. A package that needs a "
        f"newer {name} is held back, or brings the full one back: slim each new version again, "
        "or use `sudo debgen setup`, which keeps the updates coming."
    ]
    depends = f"{control.fields.get('Pre-Depends', '')}, {control.fields.get('Depends', '')}"
    pinned = [
        clause.names[0]
        for clause in relations.parse(depends)
        if clause.names and all(relation.operator == "=" for relation in clause.alternatives)
    ]
    if pinned:
        others = " and ".join(pinned)
        notes.append(
            f"Warning: {names.slim(name)} needs one exact version of {others}. It holds back "
            f"whatever needs a newer one, and an install that insists removes {names.slim(name)} "
            "with nothing in its place. Use `sudo debgen setup` for this package."
        )
    return notes


def slim_control(
    control: DebControl,
    targets: str,
    installed_kib: int,
    md5sums: Mapping[str, str],
    dropped: Collection[str],
) -> dict[str, bytes]:
    """`targets` are separated by spaces. `md5sums` has every file, by path."""
    name = original_name(control)
    files = dict(control.files)
    for script in files.keys() & set(scripts.NAMES):
        files[script] = slim_script(files[script], name)
    conffiles = {_conffile(line): line for line in files.get("conffiles", b"").splitlines(True)}
    if conffiles:
        files["conffiles"] = b"".join(v for path, v in conffiles.items() if path not in dropped)
    rows = (f"{md5}  {path}\n" for path, md5 in sorted(md5sums.items()) if path not in conffiles)
    files["md5sums"] = "".join(rows).encode(errors="surrogateescape")
    fields = _slim_fields(Stanza(control.fields), name, targets, installed_kib, files["md5sums"])
    files["control"] = deb822.dump(fields).encode()
    return files


def _slim_fields(
    old: Stanza, name: str, targets: str, installed_kib: int, md5sums: bytes
) -> Stanza:
    new = {}
    if old["Package"] == name:  # and not NAME-slim already
        new["Package"] = names.slim(name)
        new["Source"] = old.get("Source", name)
        provides = f"{name} (= {old['Version']})"
        for key, clause in (("Provides", provides), ("Conflicts", name), ("Replaces", name)):
            new[key] = ", ".join([*relations.split(old.get(key, "")), clause])
    new["Breaks"] = _with_fingerprint(old.get("Breaks", ""), name, md5sums)
    new["Installed-Size"] = str(installed_kib)
    lines = textwrap.wrap(targets or "nothing", 78, break_on_hyphens=False)
    description = old.get("Description", "").partition(_NOTE)[0].rstrip() or name
    new["Description"] = description + _NOTE + "\n ".join(lines)
    new[names.GPU_FIELD] = targets
    # These two come last, after any field that is new.
    last = ("description", names.GPU_FIELD.lower())
    return Stanza({key: old[key] for key in old if key.lower() not in last} | new)


def slim_script(script: bytes, name: str) -> bytes:
    """`py3compile -p NAME` and the like fail once no package of that name is installed."""
    text = script.decode(errors="surrogateescape")
    return scripts.renamed(text, name, names.slim(name)).encode(errors="surrogateescape")


def _with_fingerprint(breaks: str, name: str, md5sums: bytes) -> str:
    """Add a package that does not exist, named after the contents.

    apt tells two builds of one version apart by Installed-Size and their relations alone. Without
    this, it takes a cut for another GPU for the installed one, and exits 0 having done nothing.
    """
    stem = f"{names.slim(name)}-not-"
    others = [clause for clause in relations.split(breaks) if not clause.startswith(stem)]
    return ", ".join([*others, stem + hashlib.sha256(md5sums).hexdigest()[:12]])


def _conffile(line: bytes) -> str:
    return line.decode(errors="surrogateescape").strip().partition("/")[2]

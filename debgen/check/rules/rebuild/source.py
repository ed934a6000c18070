"""The make fragment and the scripts that the rebuild method copies into a source package."""

import re
from fnmatch import fnmatchcase

from debgen.check.rule import DESIGN, Hit, Hits, few, policy, reject_faq, rule
from debgen.check.source import Source
from debgen.source import config, control, rules, state

_COPYRIGHT = "debian/copyright"


@rule("include-missing", "error", Source, DESIGN, fix="Run `debgen generate`, which adds the line.")
def include_missing(source: Source) -> Hits:
    """`debian/rules` does not include `debian/debgen/rules.mk`. The build would put all GPU code in
    the metapackage and leave the variants empty."""
    if source.method == config.REBUILD and not source.rules.fragment_includes:
        last = source.rules.text.rstrip().count("\n") + 1
        yield Hit(source.place(rules.PATH, last), f'the last line must be "{rules.INCLUDE}"')


@rule(
    "include-not-last", "error", Source, DESIGN, fix="Run `debgen generate`, which moves the line."
)
def include_not_last(source: Source) -> Hits:
    """The included fragment narrows the variable that holds the ISA list to one group, and attaches
    to the hooks above it. Whatever follows it can undo that."""
    for line in source.rules.fragment_includes if source.method != config.PACKS else ():
        if line is not source.rules.statements[-1]:
            following = source.rules.statements[source.rules.statements.index(line) + 1]
            yield Hit(source.place(rules.PATH, line.number), f"line {following.number} follows it")


@rule(
    "copyright-misses-generated-files", "error", Source, policy("2.3"), reject_faq("License III"),
    fix="Add a last paragraph with `Files: debian/debgen/* debian/tests/gpu-variant`, the "
    "copyright line in those files, and the Expat licence.",
)  # fmt: skip
def copyright_misses_generated_files(source: Source) -> Hits:
    """debgen copies its scripts into the source, and one of them into a binary package. They have
    their own copyright holders and licence, which `debian/copyright` must give."""
    if source.method != config.REBUILD:
        return
    text = source.tree.read(_COPYRIGHT) or ""
    texts = {path: source.tree.read(path) or "" for path in state.read(source.tree).files}
    noticed = {p for p, body in texts.items() if re.search(r"Copyright.*debgen", body[:1000])}
    if not re.search(r"^Format:", text, re.IGNORECASE | re.MULTILINE):
        if "debgen" not in text:
            yield Hit(source.place(_COPYRIGHT), f"it does not mention {few(sorted(noticed), 3)}")
        return
    paragraphs = [s for s in control.parse_stanzas(text, _COPYRIGHT) if s.get("Files")]
    missed: dict[control.ControlStanza | None, list[str]] = {}
    for path in sorted(texts):
        last = next((s for s in reversed(paragraphs) if _covers(s.get("Files"), path)), None)
        if last is None or (path in noticed and "debgen" not in last.get("Copyright")):
            missed.setdefault(last, []).append(path)
    for paragraph, paths in missed.items():
        fault = "this paragraph omits debgen's notice on" if paragraph else "no paragraph covers"
        place = source.place(_COPYRIGHT, paragraph.line if paragraph else None)
        yield Hit(place, f"{fault} {few(paths, 3)}")


def _covers(patterns: str, path: str) -> bool:
    return any(fnmatchcase(path, word.replace("[", "[[]")) for word in patterns.split())

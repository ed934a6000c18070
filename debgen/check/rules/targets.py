"""The ISA lists in debian/rules and in X-ROCm-GPU-Architecture."""

import re
from collections.abc import Iterator

from debgen.base.errors import UserError
from debgen.base.names import GPU_FIELD
from debgen.base.wording import few
from debgen.check.build import Build
from debgen.check.rule import COMPILER, DESIGN, RUNTIME, Hit, Hits, Place, Skip, policy, rule
from debgen.check.source import Source
from debgen.check.split import SplitPackages
from debgen.check.subject import Packages
from debgen.formats.target_id import Target, parse_targets
from debgen.source import isa_lists, rules

_UNQUOTED_LIST = re.compile(r"gfx\d[\w:+-]*;\s*gfx\d[\w:+-]*")
_COMPUTED_LIST = re.compile(r"\$[({]shell\s+rocm-target-arch\b[^)}\n]*;[^)}\n]*[)}]")


def _words(subject: Packages) -> Iterator[tuple[str, Place]]:
    """Every target that is written down. The list in debian/rules is last, as it may raise Skip."""
    for package in (package for package in subject.packages if not package.is_debug):
        yield from ((word, package.gpu_place) for word in package.words)
    if isinstance(subject, Source):
        yield from ((word, subject.in_rules(word)) for word in subject.words)


def _known(subject: Packages) -> Iterator[tuple[str, Place]]:
    for word, place in _words(subject):
        processor = word.partition(":")[0]
        if processor in subject.archmap.isas or processor in subject.archmap.generics:
            yield processor, place


def _clashing_forms(source: Source) -> Iterator[Hit]:
    # A blank may separate the two branches of an ifeq, which never reach one compiler call.
    for together in " ".join(isa_lists.list_texts(source.rules)).split():
        first: dict[str, Target] = {}
        for target in parse_targets(isa_lists.words_in(together)):
            other = first.setdefault(target.processor, target)
            if dict(other.features).keys() != dict(target.features).keys():
                message = f"{other} and {target} cannot be built together"
                yield Hit(source.in_rules(str(max(other, target))), message)


@rule(
    "invalid-target", "error", Packages, COMPILER,
    fix="Correct it. For an ISA that is newer than debgen, add it to a copy of the architecture "
    "map and pass `--archmap`.",
)  # fmt: skip
def invalid_target(subject: Packages) -> Hits:
    """This is no GPU target, or it names a feature that the ISA lacks, as `gfx1030:xnack-` does.
    `gfx000` is the placeholder that `rocm_agent_enumerator` prints for the CPU, and `native` is
    whatever GPU the build machine has. clang also refuses one ISA both with and without a feature,
    as in `gfx90a;gfx90a:xnack+`."""
    if isinstance(subject, Source):
        yield from _clashing_forms(subject)
    for word, place in _words(subject):
        try:
            subject.archmap.target(word)
        except UserError as error:
            yield Hit(place, error.cause)
        else:
            if word != word.lower():
                yield Hit(place, f'"{word}" must be in lower case')


@rule(
    "target-not-in-suite", "error", Source, COMPILER,
    fix="Drop the target for this suite. If the upload is for another suite, pass `--suite`.",
)  # fmt: skip
def target_not_in_suite(source: Source) -> Hits:
    """The hipcc of the suite in `debian/changelog` cannot compile this target, so the build fails.
    The same goes for `--offload-compress` in a suite without compressed bundles. An UNRELEASED
    entry counts as bound for the suite of the last upload."""
    suite = source.suite
    if suite.bundles == ("plain",):
        for place in source.compression_places:
            yield Hit(place, f"clang {suite.clang} of {suite.name} has no --offload-compress")
    for processor, place in _known(source):
        if processor not in suite.compiles:
            yield Hit(place, f"clang {suite.clang} of {suite.name} cannot compile {processor}")


@rule(
    "target-not-loadable", "warning", Packages, RUNTIME,
    fix="Drop the target until the suite's runtime knows it.",
)  # fmt: skip
def target_not_loadable(subject: Packages) -> Hits:
    """The suite's HIP runtime does not know this target and skips such a GPU. The code takes space,
    and the package promises a GPU that will not work."""
    for processor, place in _known(subject):
        suite = subject.suite
        can_be_built = processor in suite.compiles or isinstance(subject, Build)
        if can_be_built and processor not in suite.loads:
            yield Hit(place, f"HIP {suite.hip} of {suite.name} cannot load {processor}")


@rule(
    "unquoted-target-list", "error", Source, policy("4.6"),
    fix='Quote the list: `-DGPU_TARGETS="gfx900;gfx1030"`.',
)  # fmt: skip
def unquoted_target_list(source: Source) -> Hits:
    """make hands each recipe to the shell, which ends the command at the first `;`. CMake gets one
    ISA and none of the flags after it, and the second ISA is run as a command."""
    # A list that rocm-target-arch prints with semicolons is cut like any other.
    stand_in = "gfx0;gfx0"
    makefile = rules.Rules(_COMPUTED_LIST.sub(stand_in, source.rules.text))
    for command in (line for each in makefile.rules for line in each.commands):
        if match := _UNQUOTED_LIST.search(rules.mask(makefile.expand(command.text))):
            start = match[0]
            # The list may be written in a variable, and on a continued line.
            line = next((s for s in makefile.statements if start in rules.mask(s.text)), command)
            before, found, _ = makefile.text[line.start : line.end].partition(start)
            number = line.number + (before.count("\n") if found else 0)
            shown = "the output of rocm-target-arch" if start == stand_in else f"{start}..."
            yield Hit(source.place(rules.PATH, number), f"{shown} is cut at the semicolon")


def _differences_from_groups(split: SplitPackages) -> Hits:
    meta = split.meta
    # -common may hold some ISAs itself.
    if not (meta and meta.declared) or split.absent or (split.has_packs and split.lacks_common):
        return
    if not all(part.package.declared for part in split.group_packages):
        yield Skip(f"not every group package of {split.base} lists its ISAs")
    elif differing := sorted(set(meta.declared) ^ set(split.declared)):
        message = f"{meta.name} and its group packages differ in {few(differing)}"
        yield Hit(meta.gpu_place, message)


@rule(
    "declared-isa-mismatch", "error", Packages, DESIGN,
    fix=f"Fill `{GPU_FIELD}` from the list that the package is built with, through a substvar of "
    "its own for each group package.",
)  # fmt: skip
def declared_isa_mismatch(subject: Packages) -> Hits:
    """`X-ROCm-GPU-Architecture` tells users, `debgen detect` and the builds of dependants which
    GPUs a package serves. A group package's must lie within its group, and the metapackage's must
    be the union of the group packages'. A `-V` option of `dh_gencontrol` gives every package the
    same value. A library's field that differs from the list in `debian/rules` is a warning."""
    for part in subject.group_packages.values():
        package, group = part.package, part.group
        alien = [t for t in package.declared if group and t.processor not in group.processors]
        if alien:
            message = f"group {part.suffix} has no {few(alien)}"
            yield Hit(package.gpu_place, message)
    for split in subject.splits:
        yield from _differences_from_groups(split)
    yield from subject.partial()
    listed = {target.processor for target in subject.listed}
    for package in subject.packages:
        has_only_a_part = package.name in subject.group_packages or package.is_debug
        if has_only_a_part or not (listed and package.declared):
            continue
        if differing := listed ^ {target.processor for target in package.declared}:
            message = f"{package.name} and debian/rules differ in {few(sorted(differing))}"
            yield Hit(package.gpu_place, message, "warning")
    if isinstance(subject, Source) and any("${" in p.get(p.gpu_field) for p in subject.packages):
        yield from subject.unless_built(f"substvars fill {GPU_FIELD}")

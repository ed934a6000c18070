"""Doctor's answer for dpkg's libraries in a few sentences. `debgen detect` prints them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from debgen.base.wording import amount, printable
from debgen.formats.model import Scan
from debgen.gpus import visible
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.gpu import Gpu
from debgen.machine.doctor import asked, output, survey
from debgen.machine.doctor.asked import AskedGpu
from debgen.machine.doctor.diagnosis import Examination, GpuStatus, examine


@dataclass(frozen=True)
class Advice:
    sentences: tuple[str, ...] = ()
    lacking: frozenset[tuple[str, str]] = frozenset()  # a library, and an ISA that it fails on
    sizes: Mapping[str, int] = field(default_factory=dict)  # of each library that was judged
    needing_override: frozenset[str] = frozenset()  # the ISAs for which that is the fix


def advise(
    archmap: ArchMap,
    root: str,
    gpus: Sequence[Gpu],
    environment: Mapping[str, str],
    suite: Suite | None,
    *,
    local: bool,
    only: Collection[str] = (),
) -> Advice:
    """`only` names libraries, a split one without its group. By default all are judged.

    With `local`, the GPUs are in the system at `root`. Unlike doctor, it unpacks no pack.
    """
    usable = [gpu for gpu in gpus if gpu.target and not gpu.vfio]
    if local:
        cards = visible.gpus_in_view(usable, environment, suite)
        asked_gpus = asked.of_cards(archmap, cards, environment)
    else:
        targets = dict.fromkeys(gpu.target for gpu in usable if gpu.target)
        asked_gpus = [AskedGpu(target.processor, target) for target in targets]
    if not (asked_gpus and survey.is_a_system(root)):
        return Advice()

    tree = survey.read_tree(root, archmap, Scan(), environment, suite, only=only)
    found = examine(tree, asked_gpus)
    lacking = {
        (each.library.name, status.asked.target.processor)
        for each in found.diagnoses
        for status in each.statuses
        if status.fails
    }
    sizes = {each.library.name: each.library.size for each in found.diagnoses}
    needy = {s.asked.target.processor for s in found.failures if s.needs_override}
    sentences = tuple(map(printable, _sentences(found)))
    return Advice(sentences, frozenset(lacking), sizes, frozenset(needy))


def _sentences(found: Examination) -> Iterator[str]:
    """Libraries that fare alike share a sentence."""
    alike: dict[str, list[str]] = defaultdict(list)
    for each in found.diagnoses:
        for status in each.statuses:
            alike[_verdict(status)].append(each.library.name)
    for verdict, libraries in alike.items():
        yield f"{', '.join(libraries)}: {verdict}."
    for fix in found.fixes:
        yield f"To fix that, run `{fix}`." if fix.is_command else f"To fix that, {fix}."
    for fix in output.packing_fixes(found):
        yield f"{output.PACKING}, run `{fix}`."
    if found.changed_hardware and not found.failures:
        yield found.changed_hardware
    for fix, size in output.savings(found):
        yield f"`{fix}` would free about {amount(size)}."


def _verdict(status: GpuStatus) -> str:
    if not status.causes:
        codes = {code.processor for code in status.uses} - {status.asked.target.processor}
        borrowed = f", with the code for {', '.join(sorted(codes))}" if codes else ""
        return f"{'loads' if status.doubt else 'works'} on {status.asked}{borrowed}"
    if status.excuse:
        return f"no code for {status.asked}; {status.excuse}"
    if status.never_built:
        return f"no code for {status.asked}"
    return f"fails on {status.asked} ({status.causes[0]})"

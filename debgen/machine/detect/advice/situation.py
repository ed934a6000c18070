"""All that the advice is drawn from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from debgen.formats.target_id import Target
from debgen.gpus import visible
from debgen.gpus.archmap import ArchMap, Fit, Suite
from debgen.gpus.gpu import Gpu
from debgen.machine.detect.choice import Choice, fit, group_name, unique
from debgen.machine.detect.package import GpuPackage
from debgen.machine.setuprecord import SetupSettings


@dataclass(frozen=True)
class Situation:
    archmap: ArchMap
    choice: Choice
    packages: Sequence[GpuPackage] = ()
    suite: Suite | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    local: bool = True  # the GPUs are those of the system that has the packages
    setup: SetupSettings | None = None  # if `debgen setup` has run on that system
    ruled_out: Sequence[str] = ()  # the groups that its marker conflicts with

    def usual_fit(self, gpu: Gpu) -> Fit | None:
        """With the ISAs that the suite builds most libraries for."""
        usual = tuple(map(Target.parse, self.suite.targets)) if self.suite else ()
        return fit(self.archmap, self.suite, usual or None, gpu)

    def in_view(self) -> list[Gpu]:
        """The GPUs that a program sees, or will see once the driver is loaded."""
        gpus = self.choice.gpus
        seen = [device.gpu for device in visible.devices(gpus, self.environment)]
        has_driver = any(gpu.source == "kfd" and gpu.indexes for gpu in gpus)
        in_view = []
        for gpu in gpus:
            modern = gpu.unknown or group_name(self.archmap, gpu)
            awaits_driver = not (has_driver or gpu.indexes or gpu.vfio or gpu.hidden)
            if gpu in seen or (awaits_driver and modern):
                in_view.append(gpu)
        return in_view

    def setup_command(self) -> str:
        """The command that makes the system keep the code for these GPUs."""
        setup = self.setup or SetupSettings()
        if self.local:
            forgotten = any(gpu.isa in setup.ignored for gpu in self.choice.wanted)
            return "sudo debgen setup --detected" if forgotten else "sudo debgen setup"
        # Named GPUs replace what setup keeps, so that is named again.
        gpus = unique([*setup.gpus, *(gpu.isa for gpu in self.choice.gpus if gpu.isa)])
        groups = "".join(f" --group {group}" for group in setup.groups)
        return f"sudo debgen setup --gpu {','.join(gpus)}{groups}"


def listed(items: Iterable[object], joint: str = "and") -> str:
    *most, last = unique(map(str, items))
    return f"{', '.join(most)} {joint} {last}" if most else last


def has_or_have(items: Iterable[object]) -> str:
    """ "libfoo0 has", or "libfoo0 and libbar0 have"."""
    subjects = unique(map(str, items))
    return f"{listed(subjects)} {'has' if len(subjects) == 1 else 'have'}"

"""What the stand-in logged during one command.

An `agent` is a GPU's position among those that ROCr shows, from 0. An `isa` is the code object's
target, not the GPU's. `crc` is zlib.crc32() of the whole code object, and `size` its length.
`loaded` is a checksum of its loaded segments alone, which stripping does not change.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True, order=True)
class Load:
    agent: int
    isa: str
    size: int
    crc: int
    kernels: int
    loaded: int


@dataclass(frozen=True, order=True)
class Dispatch:
    agent: int
    isa: str
    size: int
    crc: int
    kernel: str  # mangled
    grid: str  # work items, as "4096,1,1"
    workgroup: str
    argument_bytes: int
    loaded: int


@dataclass(frozen=True, order=True)
class Refusal:
    """HIP offered a code object that ROCr would not load."""

    agent: int
    isa: str
    why: str


@dataclass
class Run:
    """A command's result. HIP's own copy and fill kernels are left out of the lists."""

    returncode: int
    stdout: str
    stderr: str
    log: str = field(repr=False)
    agents: list[str] = field(default_factory=list)  # each GPU's target ID, with its features
    loads: list[Load] = field(default_factory=list)
    dispatches: list[Dispatch] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)

    @property
    def isas_by_agent(self):
        """For each GPU that was given a kernel, the targets of the code that it was given."""
        isas = {}
        for dispatch in self.dispatches:
            isas.setdefault(dispatch.agent, set()).add(dispatch.isa)
        return isas


def parse(log, returncode=0, stdout="", stderr=""):
    run = Run(returncode, stdout, stderr, log)
    for line in log.splitlines():
        event, *words = line.split()
        assert event != "unimplemented", f"the stand-in for ROCr lacks something: {line}"
        values = dict(word.split("=", 1) for word in words)
        agent, isa = int(values["agent"]), values["isa"]
        if event == "agent":
            run.agents.append(isa)
            continue
        code = (agent, isa, int(values["size"]), int(values["crc32"], 16))
        if event == "load":
            run.loads.append(Load(*code, int(values["kernels"]), int(values["loaded"])))
        elif event == "dispatch":
            shape = (values["grid"], values["workgroup"], int(values["arguments"]))
            run.dispatches.append(Dispatch(*code, values["kernel"], *shape, int(values["loaded"])))
        elif event == "refuse":
            run.refusals.append(Refusal(agent, isa, values["why"]))
        else:
            assert event in ("blitload", "blit"), line
    return run

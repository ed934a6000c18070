"""What the emulated GPUs executed during one command, and whether the answers were right."""

from dataclasses import dataclass, field

TIMED_OUT = 124  # the exit status of timeout(1)
_IDLE = "none of the program's kernels"


@dataclass(frozen=True)
class Execution:
    gpu: int  # its position in the machine, whichever GPUs are visible
    instructions: int
    kernel: str  # mangled


@dataclass(frozen=True)
class Answer:
    """How many of a result's values equal those that the CPU worked out."""

    device: int  # as HIP numbers them
    name: str
    right: int
    total: int


@dataclass
class Results:
    """A command's result. HIP's and ROCr's own copy and fill kernels are left out."""

    returncode: int
    stdout: str
    stderr: str
    executions: list[Execution] = field(default_factory=list, repr=False)
    answers: list[Answer] = field(default_factory=list)

    @property
    def wrong(self):
        return [answer for answer in self.answers if answer.right != answer.total]

    @property
    def right_on(self):
        """The devices that gave answers, and only right ones."""
        answered = {answer.device for answer in self.answers}
        return answered - {answer.device for answer in self.wrong}


def parse(log, returncode=0, stdout="", stderr=""):
    results = Results(returncode, stdout, stderr)
    running = _IDLE
    for line in log.splitlines():
        event, rest = line.split(maxsplit=1)
        if event == "started":
            running = rest
            continue
        assert event == "executed", f"the emulated GPU lacks something: {rest}, in {running}"
        running = _IDLE
        gpu, instructions, kernel = rest.split()
        if not kernel.startswith("__amd_rocclr_"):
            results.executions.append(Execution(int(gpu), int(instructions), kernel))
    assert returncode != TIMED_OUT, f"the time ran out, in {running}\n{log[-2000:]}{stderr[-2000:]}"
    for line in stdout.splitlines():
        if line.startswith("answer "):
            _, device, name, right, total = line.split()
            results.answers.append(Answer(int(device), name, int(right), int(total)))
    return results

"""What lspci shows besides names: which devices are GPUs, and whether there can be any more."""

import re

_I = re.IGNORECASE
ADDRESS = r"(?:[0-9a-f]{4,5}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
GPU_CLASS = re.compile(
    r"(?:VGA compatible|Display|3D) controller|Processing accelerators"
    r"|[\[\" ](?:03(?:00|02|80)|1200)(?:\]:|\"|:) ",
    _I,
)
# An address with a class after it, or a leaf of the tree.
_DEVICE = re.compile(
    rf"(?<![\w:.]){ADDRESS}"
    r"(?P<class> +(?:\"[^\"]{4,50}\"|(?!AMD|ATI)[\w -]{4,40}(?: \[\w{4}\])?:) )"
    r"|[]+\\-]-[0-9a-f]{2}\.(?P<function>[0-7]) +(?=\w)",
    _I,
)
_COMMAND = re.compile(r"\blspci(?= *$| +[-|])[^\n]{0,160}", re.MULTILINE)
_NARROWS = re.compile(r"\| *(?:[ef]?grep|rg|awk|sed|head|tail)\b| -[a-zA-Z]{0,6}[sd] ?[\w:]")
_KEEPS_AMD = re.compile(r"amd|\bati\b|1002|display|::03xx|\[03(?!0)", _I)
_AMD_TRACE = re.compile(r"AMD/ATI|\bATI Tech|\b1002[:\]]|radeon|instinct|amdgpu", _I)
# Lines were left out, or the last one ends before it shows a maker's name.
_CUT_SHORT = re.compile(
    r"(?m:^ *[\[(<]?(?:\.{3,}|\u2026|snip)[\])>]? *$)"
    r"|(?:\n *[0-9a-f]{2,4}:[0-9a-f:.]{0,7}(?: [^:\n]{0,60}(?:: ?(?:A[^\[\n]{0,30})?)?)?)\Z"
)


def without_other_devices(text: str) -> str:
    """With each GPU on a line of its own. A card's audio and bridges are named like GPUs."""
    lines = []
    for line in text.split("\n"):
        devices = list(_DEVICE.finditer(line))
        ends = [*(device.start() for device in devices), len(line)]
        lines.append(line[: ends[0]])
        for device, end in zip(devices, ends[1:], strict=True):
            if _may_be_a_gpu(device, line[device.end() : end]):
                lines.append(line[device.start() : end])
    return "\n".join(lines)


def _may_be_a_gpu(device: re.Match[str], name: str) -> bool:
    """Where the class does not say so, as in another language, it must be a card's function 0."""
    if GPU_CLASS.search(device["class"] or ""):
        return True
    function = device["function"] or device[0].split()[0][-1]
    is_bridge = re.search("bridge|0604", device["class"] or "", _I)
    return function == "0" and not is_bridge and bool(_AMD_TRACE.search(name))


def is_shown(text: str) -> bool:
    return bool(_DEVICE.search(text))


def is_filtered(text: str) -> bool:
    """Whether each lspci command that the text shows could have dropped an AMD GPU.

    `grep VGA` does: a laptop's second GPU and most accelerators are of other classes.
    """
    commands = _COMMAND.findall(text)
    return bool(commands) and all(_NARROWS.search(c) and not _KEEPS_AMD.search(c) for c in commands)


def rules_out_amd(text: str) -> bool:
    """Whether the text shows all the machine's graphics, and that is another maker's."""
    if not GPU_CLASS.search(text) or is_filtered(text) or _CUT_SHORT.search(text):
        return False
    return not _AMD_TRACE.search(_COMMAND.sub("", text))

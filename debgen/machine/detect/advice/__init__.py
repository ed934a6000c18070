"""What else the owner of these GPUs needs to know. Each topic yields finished sentences.

`obstacles`: why a GPU gets no package. `code`: whether there is code for it, installed or not.
`space`: what that takes, and how to keep less. `overrides`: HSA_OVERRIDE_GFX_VERSION.
`sharing`: several GPUs in one process. `health`: this machine's driver.
"""

from collections.abc import Iterator

from debgen.machine.detect.advice.code import code
from debgen.machine.detect.advice.obstacles import obstacles
from debgen.machine.detect.advice.sharing import hiding, two_groups
from debgen.machine.detect.advice.situation import Situation
from debgen.machine.detect.advice.space import space

__all__ = ["Situation", "advise", "obstacles"]


def advise(situation: Situation) -> Iterator[str]:
    for topic in (obstacles, code, hiding, two_groups, space):
        yield from topic(situation)

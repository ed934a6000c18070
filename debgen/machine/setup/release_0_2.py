"""Tell a machine that debgen 0.2 set up. Every command imports this, so keep it light."""

from debgen.base.textfile import read_or_empty
from debgen.machine.setup.stamp import CONFIGURATION

NOTICE = (
    "this machine was set up by debgen 0.2, whose cut libraries can return success without "
    "computing on another GPU, and upgrades are no longer cut. To move it to packs, run: "
    "sudo debgen setup"
)


def has_its_hook() -> bool:
    """That hook names a file which later versions lack, so it does nothing and says nothing."""
    return "/debgen/setup/hook.py" in read_or_empty(CONFIGURATION)

"""What apt's hook runs. It loads the rest of debgen only if something has changed."""

import sys

from debgen.machine.setup import stamp


def after_dpkg() -> None:
    """apt still holds dpkg's lock, so packages can be packed here but not fetched."""
    _catch_up(may_pack=True)


def remind() -> None:
    """After `apt update`, which holds no such lock, and which any user may run."""
    _catch_up(may_pack=False)


def _catch_up(may_pack: bool) -> None:
    current = stamp.fingerprint()
    last, reminder = stamp.read()
    if current != last:
        from debgen.base.errors import UserError

        try:
            from debgen.machine.setup import upkeep

            reminder = upkeep.pack_new_packages(current, _say) if may_pack else upkeep.reminder()
        except ImportError as error:  # as when Python is upgraded under the hook's own copy
            reminder = f"apt's hook cannot start ({error}). To renew it, run: sudo debgen setup"
        except (UserError, OSError) as error:
            reminder = f"the GPU libraries are not being packed: {error}"
    if reminder:
        _say(reminder)


def _say(message: str) -> None:
    print(f"debgen: {message}", file=sys.stderr, flush=True)

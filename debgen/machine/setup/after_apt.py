"""What apt's hook runs. It loads the rest of debgen only if something has changed."""

import sys

from debgen.machine.setup import hook


def _say(message: str) -> None:
    print(f"debgen: {message}", file=sys.stderr, flush=True)


def main() -> None:
    current = hook.fingerprint()
    last, reminder = hook.remembered()
    if current == last:
        if reminder:
            _say(reminder)
        return

    from debgen.base.errors import UserError
    from debgen.machine.setup import actions

    try:
        actions.after_apt(current, _say)
    except (UserError, OSError) as error:
        _say(f"the GPU libraries were not slimmed: {error}")

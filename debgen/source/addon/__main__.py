"""python3 -m debgen.source.addon cut|divide JSON [EXCLUDED...], as dh_debgen runs it."""

import os
import sys

from debgen.base.errors import UserError
from debgen.source.addon import cut, divide
from debgen.source.addon.build import read_build

_STEPS = {"cut": cut.run, "divide": divide.run}


def main(step: str, description: str, *excluded: str) -> int:
    # At compat 13, dh_fixperms has run already.
    os.umask(0o022)
    try:
        for notice in _STEPS[step](read_build(description, excluded)):
            print(f"dh_debgen: {notice}", flush=True)
    except (UserError, OSError) as error:
        print(f"dh_debgen: error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Run debgen, and kill it as it is about to rename a file to a path that starts with PREFIX.

killed.py PREFIX ARGUMENT...
"""

import os
import signal
import sys

from debgen.cli import main

if __name__ == "__main__":
    prefix = sys.argv.pop(1)

    def watch(event, arguments):
        if event == "os.rename" and str(arguments[1]).startswith(prefix):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    main()

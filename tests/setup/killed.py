"""Run debgen, and kill it as it is about to remove or rename a file.

killed.py os.remove|os.rename DIRECTORY ARGUMENT...
"""

import os
import signal
import sys

from debgen.cli import main

if __name__ == "__main__":
    fatal_event, directory = sys.argv.pop(1), sys.argv.pop(1)

    def watch(event, arguments):
        if event == fatal_event and str(arguments[0]).startswith(directory):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    main()

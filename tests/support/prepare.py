"""Fill the cache with what `make test` always needs: `python -m tests.support.prepare`.

Left to the tests, each image is made by one test process while the other waits for it. Here they
are made side by side, and their downloads overlap with lint.
"""

import os
from concurrent.futures import ThreadPoolExecutor

from tests.pretend_gpu import SUITES
from tests.pretend_gpu.build import built, built_emulator

from .archive import apt_environment
from .chroot import layers


def main():
    if os.geteuid() != 0:
        return  # The tests that need a chroot will say why they cannot run.
    with ThreadPoolExecutor(max_workers=11) as pool:
        jobs = [pool.submit(built), pool.submit(built_emulator)]
        for suite in SUITES:
            jobs.append(pool.submit(layers, suite, "build"))
            jobs.append(pool.submit(layers, suite, "minimal"))
            jobs.append(pool.submit(apt_environment, suite))
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()

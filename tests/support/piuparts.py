"""Install and purge packages with piuparts, in a copy of a cached chroot."""

import subprocess

from . import toy
from .chroot import image
from .needs import need_tools


def piuparts(suite, debs, scratch, *options):
    """Returns its log, once it has passed."""
    need_tools("piuparts")
    # apt's debconf hook makes this directory, for any package.
    script = "#!/bin/sh\nmkdir -p /var/cache/debconf/tmp.ci\n"
    scripts = toy.write_files(scratch / "scripts", {"post_chroot_unpack_debconf": script})
    result = subprocess.run(
        [
            "unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child", "piuparts",
            "--existing-chroot", image(suite, "minimal"), "-d", suite, "--keep-sources-list",
            "--tmpdir", scratch, "--scriptsdir", scripts, "--no-eatmydata", "--no-adequate",
            *options, *debs,
        ],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False,
    )  # fmt: skip
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
    assert "PASS: Installation and purging test." in result.stdout
    return result.stdout

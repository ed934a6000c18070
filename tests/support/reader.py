"""Someone who types a page's commands into a chroot, as an ordinary user who may use sudo."""

import shlex

from . import manual

PACKAGES = ("sudo",)
USER = "reader"
_IDENTITY = {"DEBFULLNAME": "The debgen authors", "DEBEMAIL": "debgen@example.org"}
_DIRECTORY = "/tmp/reader-s-directory"

# A minimal chroot has no useradd. An empty file stands for the GPU driver's device.
_PREPARATION = f"""
    if id {USER}; then exit; fi
    echo '{USER}:*:1000:100::/home/{USER}:/bin/bash' >>/etc/passwd
    install -d -o {USER} /home/{USER}
    chown {USER} /build
    chmod 755 /build
    echo '{USER} ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/{USER}
    echo 'Defaults env_keep += DEBIAN_FRONTEND, !fqdn' >>/etc/sudoers.d/{USER}
    echo "127.0.1.1 $(uname -n)" >>/etc/hosts
    echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/yes
    install -m 666 /dev/null {_DIRECTORY}
    install -m 666 /dev/null /dev/kfd
"""


class Reader:
    """A context in which every command of the page must be run, in order, with follow().

    A command must succeed, and print what the page shows for the machine's suite. `instead` maps
    words of the page to those that a reader with this machine would type. The reader starts in
    /build, and answers "y" to a question.
    """

    def __init__(self, page, machine, instead=None):
        self.page = page
        self._left = manual.steps(page)
        self._instead = instead or {}
        self._complaints = []
        self.move_to(machine)

    def move_to(self, machine):
        self.machine = machine
        self.directory = "/build"
        machine.run(_PREPARATION)

    def follow(self, until=None, *, negative=(), user=USER):
        """Run the commands before the next that starts with `until`, or else all that are left.

        Those that are listed in `negative` must exit with 1.
        """
        assert not until or any(step.command.startswith(until) for step in self._left), until
        while self._left and not (until and self._left[0].command.startswith(until)):
            step = self._left.pop(0)
            status = 1 if step.command in negative else 0
            self._take(step, status, "root" if step.language == "dockerfile" else user)

    def do(self, script):
        """Something that the page takes for granted."""
        result = self._run(script, USER)
        assert result.returncode == 0, f"{script}\n{result.stdout}"

    def _run(self, command, user):
        script = f"trap 'pwd >{_DIRECTORY}' EXIT\nset -e\n{command}"
        line = shlex.join(["runuser", "-u", user, "--", "bash", "-c", script])
        result = self.machine.run(
            f"echo y | {line}", cwd=self.directory, env=_IDENTITY, check=False
        )
        self.directory = self.machine.host_path(_DIRECTORY).read_text().strip()
        return result

    def _take(self, step, status, user):
        command = step.command
        for words, others in self._instead.items():
            command = command.replace(words, others)
        result = self._run(command, user)
        report = f"$ {command}\n{result.stdout[-6000:]}"
        print(report, flush=True)
        assert result.returncode == status, f"exit {result.returncode} from:\n{report}"
        assert "Traceback" not in result.stdout, report
        is_shown = step.shown is not None and (not step.suites or self.machine.suite in step.suites)
        if is_shown and not manual.matches(step.shown, result.stdout):
            self._complaints.append(f"{report}--- but {self.page} shows:\n{step.shown}")

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if not error:
            assert not self._complaints, "\n".join(self._complaints)
            assert not self._left, f"{self.page} has more: {self._left[0].command}"

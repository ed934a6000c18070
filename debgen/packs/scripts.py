"""Maintainer scripts, as they move from the library package to -common.

They must move: a user who names a group's package does not get the metapackage.
"""

import re

from debgen.base.errors import UserError

# Commands that take a package's name to mean "the package that has my files". Elsewhere the same
# word may be a program, a user or a service.
_ASKS_FOR_OWN_FILES = re.compile(
    r"\b(?:py3compile|py3clean|pypy3compile|pypy3clean|ucfr|dpkg-divert|dpkg-maintscript-helper"
    r"|dpkg(?:-query)? (?:-L|--listfiles))\b"
)
_MAINTSCRIPT_SECTION = re.compile(
    r"^# Automatically added by dh_installdeb.*\n(?:dpkg-maintscript-helper .*\n)+# End .*\n",
    re.MULTILINE,
)
_SHELL = re.compile(r"#! ?(?:/usr)?/bin/(sh|bash)((?: -\w+)?)\n")


def renamed(script: str, package: str, new_name: str) -> str:
    word = re.compile(rf"(?<![\w+./-]){re.escape(package)}(?![\w+./-])")
    lines = []
    for line in script.splitlines(keepends=True):
        lines.append(word.sub(new_name, line) if _ASKS_FOR_OWN_FILES.search(line) else line)
    return "".join(lines)


def for_metapackage(script: str) -> str:
    """The lines from debian/PACKAGE.maintscript, which stay behind as well.

    They act on an upgrade from the unsplit package, which for -common is a first installation.
    """
    sections = _MAINTSCRIPT_SECTION.findall(script)
    return "#!/bin/sh\nset -e\n" + "".join(sections) if sections else ""


def joined(first: str, second: str, name: str) -> str:
    """One script that runs both, each in a subshell so that its `exit` ends only itself."""
    if not first or not second:
        return first or second
    shells = set()
    parts = []
    for script in (first, second):
        match = _SHELL.match(script)
        if not match:
            raise UserError(
                f"the library package and its -common both have a {name}, and one is not in shell",
                remedy=f"merge them into the {name} of -common",
            )
        shells.add(match[1])
        options = f"set{match[2]}\n" if match[2] else ":\n"
        parts.append(f"(\n{options}{script[match.end() :]}\n)\n")
    return f"#!/bin/{'bash' if 'bash' in shells else 'sh'}\nset -e\n" + "".join(parts)

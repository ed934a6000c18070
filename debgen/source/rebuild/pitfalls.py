"""What in the maintainer's files reaches the first group only, or misses the variants."""

import re
from collections.abc import Iterator

from debgen.base.errors import UserError
from debgen.source import config
from debgen.source.isa_lists import Variable
from debgen.source.pitfalls import at_lines, matching
from debgen.source.rebuild import wiring
from debgen.source.rebuild.settings import RebuildSettings
from debgen.source.rules import Rules
from debgen.source.tree import Tree

_EVERY_BUILD_DIRECTORY = "obj-* matches the build directory of every GPU group"
# The dh commands that run once the library's files have gone to the variants.
_AFTER_THE_SPLIT = (
    "strip_nondeterminism", "compress", "fixperms", "missing", "dwz", "strip", "installdeb",
    "gencontrol", "md5sums", "builddeb",
)  # fmt: skip


def in_rules(
    makefile: Rules, package: str, variable: Variable, settings: RebuildSettings
) -> Iterator[UserError]:
    yield from at_lines(
        wiring.first_group_only(makefile, variable, settings.hooks),
        "this command runs for the first GPU group only",
        f'if the library needs it, put it under "hooks" in {config.PATH} too',
    )
    yield from at_lines(
        wiring.frozen_copies(makefile, variable),
        f"this takes {variable.name} before it is narrowed to one GPU group",
        'assign it with "=", not ":="',
    )
    if variable.by_flags:
        yield from at_lines(
            matching(r"obj-\*", (line for rule in makefile.rules for line in rule.commands)),
            _EVERY_BUILD_DIRECTORY,
            "write obj-$(DEB_HOST_GNU_TYPE)",
        )
    late = [line for name in _AFTER_THE_SPLIT for line in makefile.commands_around(f"dh_{name}")]
    for_this_package = matching(rf"(-p|=|\s){re.escape(package)}(?!\S)", makefile.statements)
    yield from at_lines(
        matching(r"dh_(strip|dwz|makeshlibs|shlibdeps|fixperms)\b", for_this_package)
        + matching(rf"debian/{re.escape(package)}/(?!DEBIAN|usr/share/doc)", late),
        f"at this step the files of {package} are in its variants",
        "let the command act on all packages",
    )


def in_helper_files(tree: Tree, package: str, variable: Variable) -> Iterator[UserError]:
    def first(path: str, pattern: str, cause: str, remedy: str) -> Iterator[UserError]:
        if match := re.search(pattern, text := tree.require(path), re.MULTILINE):
            line = text.count("\n", 0, match.start()) + 1
            yield UserError(cause, path=path, line=line, remedy=remedy)

    for path in tree.names("debian"):
        if path.startswith(f"debian/{package}.symbols"):
            cause = "each GPU group exports its own __hip_cuid_* symbols"
            yield from first(path, r"^ __hip_cuid_", cause, "tag them (optional)")
        elif variable.by_flags and re.search(r"[./](install|docs|examples|manpages)$", path):
            remedy = "write obj-${DEB_HOST_GNU_TYPE}"
            yield from first(path, r"^(\./)?obj-\*", _EVERY_BUILD_DIRECTORY, remedy)

"""The ISAs that debian/rules asks for, as far as can be told without running it.

read() is the one entry for init and check. A list is either written in debian/rules, or comes from
pkg-rocm-tools' rocm-target-arch, which has one for each distribution.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from debgen.base.errors import UserError
from debgen.base.textfile import read_text
from debgen.gpus.archmap import Group
from debgen.source import changelog
from debgen.source.rules import FIXED_LIST, PATH, UNKNOWN, Rules
from debgen.source.tree import Tree

ROCM_TOOLS_LISTS = "/usr/share/pkg-rocm-tools/data/build-targets"

_LIST_VARIABLE = re.compile(r"PYTORCH_ROCM_ARCH|\w*(?:GPU|HIP|ROCM)_?(?:TARGETS?|ARCH\w*)")
_FLAG = r"-D\s*(?:AMDGPU_TARGETS|GPU_TARGETS|CMAKE_HIP_ARCHITECTURES)(?::\w+)?=|--offload-arch="
# The flag with its value: all in quotes, or the value in quotes, or no quotes at all.
_FLAG_AND_LIST = re.compile(
    rf"""(?:(["'])(?:{_FLAG})(.*?)\1|(?:{_FLAG})(?:(["'])(.*?)\3|((?:\\?;gfx|[^\s;\\])*)))"""
)
# With these, CMake or upstream's build system chooses the ISAs.
_LEFT_TO_UPSTREAM = {"off", "false", "no", "0", "all", "all-major", "default"}


@dataclass(frozen=True)
class IsaList:
    words: tuple[str, ...]
    distribution: str = ""  # whose list of pkg-rocm-tools this is; "" if debian/rules has it
    may_shrink: bool = False  # with --reduce, a build dependency can take ISAs away


def read(makefile: Rules) -> tuple[IsaList, ...]:
    """Every list that a build may get; none if only a build can tell."""
    if (words := written(makefile)) is not None:
        return (IsaList(words),)
    calls = [line.text for line in makefile.statements if "rocm-target-arch" in line.text]
    if not calls:
        return ()
    may_shrink = any("--reduce" in call for call in calls)
    # With --dist, every distribution gets the same list.
    chosen = re.search(r"rocm-target-arch[^)}]*--dist[= ]+([\w-]+)", "\n".join(calls))
    offered = rocm_tools_lists()
    lists = []
    for distribution, isas in offered.items():
        answer = offered.get(chosen[1], offered.get("unstable")) if chosen else isas
        if (words := written(Rules(makefile.text, rocm_target_arch=answer))) is None:
            return ()
        lists.append(IsaList(words, distribution, may_shrink))
    return tuple(lists)


def readable_rules(tree: Tree) -> Rules:
    """debian/rules, or an empty file if its list is beyond us. For callers who can do without."""
    try:
        makefile = Rules(tree.read(PATH) or "")
        written(makefile)
    except UserError:
        return Rules("")
    return makefile


def of_upload(tree: Tree) -> tuple[str, ...] | None:
    """The targets that the next upload builds, or None if only a build can tell."""
    distribution = changelog.target_distribution(changelog.read(tree))
    found = for_distribution(read(readable_rules(tree)), distribution)
    return found.words if found else None


def groups_with_code(groups: Iterable[Group], targets: Iterable[str] | None) -> list[str]:
    processors = {target.lower().partition(":")[0] for target in targets or ()}
    return [group.name for group in groups if processors.intersection(group.processors)]


def for_distribution(lists: Sequence[IsaList], distribution: str) -> IsaList | None:
    """The list for a changelog's distribution. rocm-target-arch falls back on unstable's."""
    by_name = {item.distribution: item for item in lists}
    names = ("", distribution, "unstable", "sid")
    return next((by_name[name] for name in names if name in by_name), None)


def rocm_tools_lists() -> dict[str, tuple[str, ...]]:
    """pkg-rocm-tools' ISAs by distribution, or nothing if it is not installed."""
    directory = Path(os.environ.get("DEBGEN_BUILD_TARGETS") or ROCM_TOOLS_LISTS)
    lists = {}
    for path in sorted(directory.glob("*")):
        if path.is_file():
            lists[path.name] = tuple(re.sub(r"#.*", "", read_text(path)).split())
    return lists


def written(makefile: Rules) -> tuple[str, ...] | None:
    """Every target that any packaging gives its build, or None if only a build can tell."""
    texts = list_texts(makefile)
    text = " ".join(texts)
    if not texts or re.search(f"[{UNKNOWN}$`]", text):
        return None
    # A function such as $(foreach) may hold a whole flag, which then is in no expansion.
    for line in makefile.statements:
        if re.search(_FLAG, line.text) and not re.search(_FLAG, makefile.expand(line.text)):
            return None
    words = words_in(text)
    if any(word.lower() in _LEFT_TO_UPSTREAM for word in words):
        return None
    # A list that only some builds get, as under a profile, says nothing of the others.
    certain = list_texts(makefile.without_optional_assignments())
    if words and not words_in(" ".join(certain)):
        return None
    return tuple(word for word in words if word != "amdgcnspirv")


def list_texts(makefile: Rules) -> list[str]:
    """Each list that a command's flag or an exported variable holds, expanded."""
    texts = []
    for rule in makefile.rules:
        for line in rule.commands:
            for match in _FLAG_AND_LIST.finditer(makefile.expand(line.text)):
                texts.append(match[2] or match[4] or match[5] or "")
    has_flag = bool(texts)
    for name in sorted(makefile.exported & makefile.assignments.keys()):
        # rocm-target-arch's own variable reaches the build through a flag, if there is one.
        if _LIST_VARIABLE.fullmatch(name) and not (name == FIXED_LIST and has_flag):
            texts.append(makefile.value(name))
    return texts


def words_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r"""[^;,\s"'\\]+""", text)))

"""Whether a new split pays, going by the source and by what is at hand of the unsplit package."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from debgen.base import names
from debgen.base.errors import UserError
from debgen.formats import scan
from debgen.formats.model import Member, Scan
from debgen.machine import dpkg
from debgen.machine.apt import Apt
from debgen.packs.choices import split_advice, split_advice_by_size
from debgen.source import control, isa_lists, rules
from debgen.source.plan import Plan
from debgen.source.tree import Tree

# Unpacking a larger one takes more seconds than init should.
_QUICK_DEB_SIZE = 16 << 20
_HIP_SWITCH = re.compile(r"-D\w*(?:USE|SUPPORT|ENABLE|WITH)_(?:HIP|ROCM)(?::\w+)?=(?P<value>\S+)")
_OFF = ("OFF", "0", "FALSE", "NO")
_WITHOUT_GROUPS = "debgen revert, then debgen init --no-groups, adds no package."
_NO_ROCM_TOOLS = (
    "note: debian/rules takes its ISAs from rocm-target-arch, whose lists are in pkg-rocm-tools. "
    "That is not installed, so the groups come from Debian's usual list. Install it and run debgen "
    "generate, which then removes any group whose package would be empty."
)


def after_init(plan: Plan, tree: Tree) -> Iterator[str]:
    """What the maintainer should hear before the trip through NEW."""
    makefile = isa_lists.readable_rules(tree)
    if plan.splits and makefile.line_of("rocm-target-arch") and not isa_lists.rocm_tools_lists():
        yield _NO_ROCM_TOOLS
    if reason := _why_no_gpu_code(tree, makefile):
        yield f"note: this source seems to build no GPU code: {reason}. If so, run debgen revert."
        return
    for package in plan.config.packages:
        if members := _members(plan, package, tree.root.parent):
            objection = split_advice(plan.archmap, members)
        elif size := _installed_size(package):
            objection = split_advice_by_size(size, len(plan.groups))
            if not objection:
                yield f"To see if {package} needs group packages, run debgen inspect on its .deb."
        else:
            continue
        if objection:
            yield f"note: {package}: {objection} {_WITHOUT_GROUPS}"


def _why_no_gpu_code(tree: Tree, makefile: rules.Rules) -> str:
    text = "\n".join(line.text for line in makefile.statements)
    switches = list(_HIP_SWITCH.finditer(text))
    if switches and all(switch["value"].upper() in _OFF for switch in switches):
        return f"{rules.PATH} has {switches[0][0]}"
    if not re.search(r"hip|roc", control.read(tree).source.build_depends):
        return "no build dependency brings HIP"
    return ""


def _members(plan: Plan, package: str, beside: Path) -> list[Member]:
    """The files of a package that was built beside the source tree, or else is installed."""
    measure = Scan(measure=True)
    members: list[Member] = []
    # The advice is an extra: a damaged package must not fail an init that has done its work.
    with suppress(UserError, OSError):
        built = sorted(beside.glob(f"{package}_*.deb"), key=lambda path: path.stat().st_mtime)
        if built and built[-1].stat().st_size <= _QUICK_DEB_SIZE:
            members += scan.read_deb(built[-1], plan.archmap, measure).members
        elif installed := dpkg.packages("/", rf"(?m)^Package: {re.escape(package)}$"):
            members += scan.read_files("/", dpkg.files("/", installed[0]), plan.archmap, measure)
    # The metapackage of an earlier split tells nothing.
    return members if any(member.binary for member in members) else []


def _installed_size(package: str) -> int:
    """In bytes, as apt's lists have it; 0 if they do not, or if it is split there already."""
    stanza = Apt().candidate(package)
    if stanza is None or names.meta(package) in stanza.related_names("Provides"):
        return 0
    return stanza.installed_size

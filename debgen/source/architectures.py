"""The CPU architectures on which a source builds with HIP. Only there is its library split."""

from itertools import chain

from debgen.base import relations
from debgen.base.wording import unique
from debgen.source.control import ControlStanza

# Those for which Debian has HIP, and debgen its loader.
WITH_HIP = ("amd64", "arm64", "ppc64el")
_HIP_PACKAGES = ("hipcc", "libamdhip64-dev")
_EVERY = {"any", "linux-any"}


def of_split(source: ControlStanza, library: ControlStanza) -> str:
    """The Architecture field of the packages that a split of this library adds."""
    own = library.get("Architecture")
    restriction = _restriction_of_hip(source)
    if not restriction or _EVERY.intersection(restriction):
        return own
    excluded = {_plain(word[1:]) for word in restriction if word.startswith("!")}
    if excluded:
        with_hip = [name for name in WITH_HIP if name not in excluded]
    else:
        with_hip = sorted(map(_plain, restriction))
    if _EVERY.intersection(own.split()):
        return " ".join(with_hip)
    return " ".join(word for word in own.split() if _plain(word) in with_hip) or own


def _restriction_of_hip(source: ControlStanza) -> list[str]:
    """The words in brackets after the build dependency on HIP, as in `hipcc [amd64 arm64]`."""
    clauses = relations.parse(source.build_depends)
    wanted = [relation for clause in clauses for relation in clause.alternatives]
    for name in _HIP_PACKAGES:
        if restrictions := [relation.architectures for relation in wanted if relation.name == name]:
            # One mention without brackets makes it a dependency everywhere.
            return list(unique(chain(*restrictions))) if all(restrictions) else []
    return []


def _plain(word: str) -> str:
    """amd64 for any-amd64 or linux-amd64. ROCm runs on Linux only."""
    return word.removeprefix("any-").removeprefix("linux-")

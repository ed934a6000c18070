"""The account of one input: what it held, and what slim does to it."""

from dataclasses import dataclass, field

from debgen.formats.model import Member
from debgen.formats.target_id import Target


@dataclass
class Tally:
    before: int = 0  # the size of all files, unpacked
    kept_code: set[Target] = field(default_factory=set)  # in bundles
    kept_data: set[Target] = field(default_factory=set)  # in per-ISA files
    dropped: set[Target] = field(default_factory=set)
    removed: dict[str, Member] = field(default_factory=dict)  # directories too
    new_sizes: dict[str, int] = field(default_factory=dict)  # of the files that were rewritten
    # By path, all that bears on whether a GPU has its code, as it is in the input.
    evidence: dict[str, Member] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def after(self) -> int:
        removed = sum(member.size for member in self.removed.values())
        cut = sum(self.evidence[path].size - size for path, size in self.new_sizes.items())
        return self.before - removed - cut

    @property
    def shrunk(self) -> dict[str, int]:
        """The new size of each file that gets smaller."""
        return {
            path: size for path, size in self.new_sizes.items() if size < self.evidence[path].size
        }

    @property
    def removed_files(self) -> list[str]:
        return sorted(path for path, member in self.removed.items() if member.kind != "directory")

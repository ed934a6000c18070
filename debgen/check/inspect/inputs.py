"""Several inputs of `debgen inspect`. Each is judged alone, unless it is a part of a split."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from debgen.base.wording import printable
from debgen.check.inspect import display
from debgen.check.inspect.report import Inspection, as_json, report
from debgen.formats import tensilefile
from debgen.formats.join import join
from debgen.formats.model import Contents, Member
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap, Suite


class InspectedPaths:
    """A `whole` is what gets a verdict: one input, or all the `parts` of a split together."""

    def __init__(
        self,
        archmap: ArchMap,
        contents: Mapping[str, Contents],
        gpus: Sequence[Target],
        suite: Suite | None,
    ) -> None:
        self._archmap, self._contents, self._gpus, self._suite = archmap, contents, gpus, suite
        self._each = {path: self._report(found.members) for path, found in contents.items()}
        self._parts = _parts(contents)
        self._wholes = {path: self._each[path] for path in contents if path not in self._parts}
        self.members: list[Member] = []  # of all inputs, under paths that tell them apart
        for path in self._wholes:
            found = contents[path]
            top = os.path.dirname(path) if found.kind == "file" else path
            self.members += [replace(m, path=os.path.join(top, m.path)) for m in found.members]
        if self._parts:
            joined = join(member for path in self._parts for member in contents[path].members)
            together = self._wholes[f"Those {len(self._parts)} together"] = self._report(joined)
            self.members += joined
            for path in self._parts:
                self._each[path] = self._each[path]._replace(answers=together.answers)

    def _report(self, members: Sequence[Member]) -> Inspection:
        return report(self._archmap, members, self._gpus, self._suite)

    def serve_every_gpu(self) -> bool:
        """An input without GPU code does not count, unless all are such."""
        wholes = self._wholes.values()
        with_code = [found for found in wholes if found.summary.targets or found.summary.cut]
        return all(answer.fit for found in with_code or wholes for answer in found.answers)

    def as_json(self) -> dict[str, Any]:
        each = {path: as_json(self._archmap, found) for path, found in self._each.items()}
        if len(each) == 1:
            (total,) = each.values()
        else:
            total = as_json(self._archmap, self._report(self.members))
        inputs = [{"path": p, "kind": self._contents[p].kind, **keys} for p, keys in each.items()]
        return {**total, "inputs": inputs}

    def as_text(self, block: str) -> str:
        """`block` is the character that bars are made of."""
        if self._gpus:
            return self._answers_as_text()
        texts = [
            "\n".join(display.lines(self._archmap, title, found, self._suite, block))
            for title, found in self._wholes.items()
        ]
        if self._parts:
            texts.insert(-1, "\n".join(display.headline(p, self._each[p]) for p in self._parts))
        return "\n\n".join(texts)

    def _answers_as_text(self) -> str:
        texts = []
        for title, found in self._wholes.items():
            heading = [printable(f"{title}:")] if len(self._wholes) > 1 else []
            texts.append("\n".join([*heading, *display.answer_lines(found)]))
        return "\n\n".join(texts)


def _parts(contents: Mapping[str, Contents]) -> list[str]:
    """The trees and packages with cut files or packs, if one holds GPU code for another.

    Those with no GPU code go with them: a glob brings the metapackage too, and that lacks nothing.
    """
    trees = {path: found.members for path, found in contents.items() if found.kind != "file"}
    packed = [path for path, members in trees.items() if any(map(_is_part_of_packs, members))]
    has_strays = any(_is_for_another_package(m) for path in packed for m in trees[path])
    if len(packed) < 2 or not has_strays:
        return []
    return [path for path in trees if path in packed or not any(map(_may_have_code, trees[path]))]


def _may_have_code(member: Member) -> bool:
    return bool(member.bundles or member.named_target or member.unopened)


def _is_part_of_packs(member: Member) -> bool:
    """hipBLASLt has no stub, and its own package may have only links to its kernels."""
    is_stored = any(map(tensilefile.package_of_stored, (member.path, member.link)))
    return bool(member.stub or member.pack or is_stored)


def _is_for_another_package(member: Member) -> bool:
    is_stray_pack = member.pack is not None and not member.owner
    return is_stray_pack or tensilefile.package_of_stored(member.path) is not None

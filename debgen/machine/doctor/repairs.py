"""The fix for files that are lost, spoilt, misplaced or not installed, by its cause."""

import glob
import os
import posixpath
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from debgen.base import names
from debgen.formats import debbuild
from debgen.formats.target_id import Target, parse_targets
from debgen.formats.tensilefile import package_of_stored
from debgen.gpus.needs import tensile
from debgen.gpus.needs.coverage import Answer, Gap
from debgen.gpus.needs.unit import Defect, Unit
from debgen.machine import dpkg, installed
from debgen.machine.doctor.fixes import Fix, in_words, install, merged, reinstall
from debgen.machine.doctor.survey import Library, ScannedTree
from debgen.packs.interface import LOADER_SONAME


@dataclass(frozen=True)
class Repairer:
    tree: ScannedTree
    library: Library
    setup: Fix  # the `debgen setup` that keeps the code of the GPUs that are asked about

    def fixes(self, answer: Answer) -> list[Fix]:
        """What closes all the gaps. Nothing, if one is there because the code was never built."""
        found = []
        for gap in answer.gaps:
            if gap.defects:
                found += self._for_defects(gap)
            elif fix := self._bringing_back(answer.gpu):
                found.append(fix)
            else:
                return []
        return merged(found)

    def _bringing_back(self, gpu: Target) -> Fix | None:
        """The files show no trace of this GPU's code. Their owner's records may."""
        if self._was_dropped(gpu):
            return self.library.wheel.reinstall() if self.library.wheel else self.setup
        for package in self.library.distinct_packages:
            if self._serves(installed.declared_targets(package.fields), gpu):
                paths = [unit.path for unit in self.library.units if not unit.is_directory]
                is_as_built = paths and all(map(self._is_as_shipped, paths))
                return None if is_as_built else reinstall([package.qualified_name])
            if package.name.endswith(names.SLIM_SUFFIX):
                return install([package.name.removesuffix(names.SLIM_SUFFIX)])
        return None

    def _for_defects(self, gap: Gap) -> list[Fix]:
        unit = next(unit for unit in self.library.units if gap.defects[0] in unit.defects)
        for variable, directory in self.tree.preferred.items():
            if unit.path == f"{directory}/" and self._has_its_own_directory(unit):
                return [Fix(f"unset {variable}")]
        return [self._for_defect(unit, defect) for defect in gap.defects]

    def _for_defect(self, unit: Unit, defect: Defect) -> Fix:
        path = self.tree.as_typed(defect.path)
        if defect.kind == "shadow":
            return self._as_owner(defect.path, f"mv -T {shlex.join([path, f'{path}.unused'])}")
        if defect.kind == "misplaced":
            link = f"ln -srt {shlex.quote(os.path.dirname(path))}"
            return self._as_owner(defect.path, link, self.tree.as_typed(defect.elsewhere))
        if defect.kind == "misbuilt":
            return in_words("use another build, and tell the makers of this one")
        if defect.kind == "loader" and defect.elsewhere == LOADER_SONAME:
            return self._loader()
        if defect.kind == "left-out" and self.library.packages and self.tree.record:
            return self.setup
        if package := self._group_package(defect):
            return self._install(defect, package)
        if fix := self._beside_the_real_file(unit, defect):
            return fix
        if self.library.packages:
            return self._from_debian(defect)
        if wheel := self.library.wheel:
            if self._was_dropped(defect.target) or wheel.had(self.tree.on_disk(defect.path)):
                return wheel.reinstall()
            return in_words("the wheel never had it: install the one that does, or another build")
        return self._from_the_original(unit, defect)

    def _as_owner(self, path: str, command: str, *arguments: str) -> Fix:
        is_mine = os.access(os.path.dirname(self.tree.on_disk(path)), os.W_OK)
        return Fix(command if is_mine else f"sudo {command}", arguments)

    def _loader(self) -> Fix:
        if self.tree.record:  # setup built it, and apt has no other source.
            return self.setup
        is_installed = names.LOADER_PACKAGE in self.tree.installed
        return (reinstall if is_installed else install)([names.LOADER_PACKAGE])

    def _group_package(self, defect: Defect) -> str | None:
        """The package that has a pack, or the file behind a link, of a library that is split."""
        if defect.pack:
            return None if defect.pack.path == defect.path else defect.pack.package
        return package_of_stored(defect.elsewhere)

    def _install(self, defect: Defect, package: str) -> Fix:
        """apt would remove the marker to install a group that it rules out. setup renews it."""
        wanted, owner = [package], self.library.packages.get(defect.path)
        if owner and defect.pack and defect.pack.state == "foreign":
            wanted.append(owner.name)  # Either side may be the old one.
        if self.tree.installed.intersection(wanted):
            return reinstall(wanted)
        return self.setup if names.MARKER_PACKAGE in self.tree.installed else install(wanted)

    def _beside_the_real_file(self, unit: Unit, defect: Defect) -> Fix | None:
        """For a library that is reached through a link, and has left a directory behind."""
        owner = self.tree.on_disk(unit.reader or unit.path)
        home, real_home = os.path.dirname(owner), os.path.dirname(os.path.realpath(owner))
        if self.tree.is_image or os.path.realpath(home) == real_home:
            return None
        if defect.kind == "loader":
            copies = glob.glob(f"*/{glob.escape(defect.elsewhere)}", root_dir=real_home)
            wanted = copies[0] if copies else ""
        else:
            wanted = os.path.relpath(self.tree.on_disk(defect.path), home)
        if not (wanted and os.path.exists(os.path.join(real_home, wanted))):
            return None
        # The link is made for the topmost directory that is missing.
        for top in accumulate(wanted.split("/"), os.path.join):
            if not os.path.lexists(os.path.join(home, top)):
                paths = [os.path.join(real_home, top), os.path.join(home, top)]
                return self._as_owner(paths[1], f"ln -s {shlex.join(paths)}")
        return None

    def _from_debian(self, defect: Defect) -> Fix:
        package = self.library.packages.get(defect.path)
        if package is None and defect.kind == "absent":
            if self._was_dropped(defect.target):
                return self.setup
            below = (path for path in self.library.packages if path.startswith(f"{defect.path}/"))
            package = self.library.packages.get(next(below, ""))
        if package is None and defect.kind == "spoilt":
            return self._as_owner(defect.path, "rm", self.tree.as_typed(defect.path))
        if package and not self._is_as_shipped(defect.path):
            return reinstall([package.qualified_name])
        if defect.kind == "left-out":
            return in_words(f"{self.library.name} was made for other GPUs: install Debian's again")
        return in_words(f"{self.library.name} was built so: use another version, and report a bug")

    def _from_the_original(self, unit: Unit, defect: Defect) -> Fix:
        """Nothing records where this library came from."""
        if defect.kind == "left-out":
            return in_words(f"pack the original of {self.library.name} again, for this GPU too")
        if defect.kind == "loader":
            return in_words(f"copy the directory with {defect.elsewhere} along with the library")
        what = "its kernel files" if unit.is_directory else "it"
        place = self.tree.as_typed(unit.path.partition("*")[0])
        return in_words(f"copy {what} again from where {self.library.name} came from, to {place}")

    def _has_its_own_directory(self, unit: Unit) -> bool:
        """Whether a library that was sent to this directory has another beside itself."""
        reader = next((each for each in self.library.members if each.path == unit.reader), None)
        usual = tensile.usual_directory(reader, posixpath.dirname(reader.path)) if reader else ""
        return bool(usual) and unit.path != f"{usual}/" and os.path.isdir(self.tree.on_disk(usual))

    def _is_as_shipped(self, path: str) -> bool:
        """If so, installing the package again would change nothing."""
        package, file = self.library.packages.get(path), self.tree.on_disk(path)
        if package is None or not (os.path.isfile(file) and os.access(file, os.R_OK)):
            return False
        return debbuild.md5(Path(file)) == dpkg.checksums(self.tree.root, package).get(path)

    def _was_dropped(self, gpu: Target | None) -> bool:
        """Whether the library had code for this GPU before `slim` or `setup` cut it."""
        dropped = list(self.library.wheel.dropped if self.library.wheel else ())
        for package in self.library.distinct_packages:
            if slimmed := self.tree.slimmed(package):
                dropped += parse_targets(slimmed.dropped)
        return gpu is not None and self._serves(dropped, gpu)

    def _serves(self, targets: Iterable[Target], gpu: Target) -> bool:
        return bool(self.tree.archmap.best_fit(targets, gpu, self.library.suite))

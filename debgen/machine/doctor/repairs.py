"""The fix for files that are lost, spoilt, misplaced or not installed, by its cause."""

import filecmp
import glob
import hashlib
import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from debgen.base import names
from debgen.base.textfile import read_or_empty
from debgen.formats import mentions
from debgen.formats.model import Member
from debgen.formats.target_id import Target, parse_targets
from debgen.formats.tensilefile import package_of_stored
from debgen.gpus.archmap import ArchMap
from debgen.gpus.needs import tensile
from debgen.gpus.needs.coverage import Gap
from debgen.gpus.needs.unit import Defect, Unit
from debgen.machine import dpkg
from debgen.machine.doctor.fixes import Fix, in_words, install, reinstall, setup_for
from debgen.machine.doctor.survey import Library, ScannedTree
from debgen.packs.interface import LOADER_SONAME


@dataclass(frozen=True)
class Repairer:
    archmap: ArchMap
    tree: ScannedTree
    gpus: Sequence[Target]
    detected: bool  # `debgen setup`, run in the tree, would find these GPUs by itself

    def setup(self) -> Fix:
        settings = self.tree.settings
        if self.detected or settings.all_gpus:
            left_out = any(gpu.processor in settings.ignored for gpu in self.gpus)
            return Fix("sudo debgen setup --detected" if left_out else "sudo debgen setup")
        return setup_for(self.archmap, settings, self.gpus)

    def fixes(self, library: Library, gpu: Target, gaps: Sequence[Gap]) -> list[Fix]:
        """What closes all the gaps. Nothing, if one is there because the code was never built."""
        found = []
        for gap in gaps:
            if gap.defects:
                found += self._for_defects(library, gap)
            elif fix := self._bringing_back(library, gpu):
                found.append(fix)
            else:
                return []
        return found

    def _bringing_back(self, library: Library, gpu: Target) -> Fix | None:
        """The files show no trace of this GPU's code. Their owner's records may."""
        if library.wheel:
            was_there = self._serves(library, library.wheel.dropped, gpu)
            return library.wheel.reinstall() if was_there else None
        if self._serves(library, self._dropped_by_setup(library), gpu):
            return self.setup()
        for package in library.distinct_packages:
            field = package.fields.get(names.GPU_FIELD.lower(), "")
            if self._serves(library, parse_targets(re.split(r"[\s,;]+", field)), gpu):
                paths = [unit.path for unit in library.units if not unit.is_directory]
                is_as_built = paths and all(self._is_as_shipped(library, path) for path in paths)
                return None if is_as_built else reinstall([package.qualified_name])
            if package.name.endswith(names.SLIM_SUFFIX):
                return install([package.name.removesuffix(names.SLIM_SUFFIX)])
        return None

    def _for_defects(self, library: Library, gap: Gap) -> list[Fix]:
        unit = next(unit for unit in library.units if gap.defects[0] in unit.defects)
        for variable, directory in self.tree.preferred.items():
            if unit.path == f"{directory}/" and self._has_its_own(library, unit):
                return [Fix(f"unset {variable}")]
        return [self._for_defect(library, unit, defect) for defect in gap.defects]

    def _for_defect(self, library: Library, unit: Unit, defect: Defect) -> Fix:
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
        if defect.kind == "left-out" and library.packages and self.tree.record:
            return self.setup()
        if package := self._group_package(defect):
            return self._get(library, defect, package)
        if fix := self._beside_the_real_file(library, unit, defect):
            return fix
        if library.packages:
            return self._from_debian(library, unit, defect)
        if library.wheel:
            return self._from_the_wheel(library, defect)
        return self._from_the_original(library, unit, defect)

    def _as_owner(self, path: str, command: str, *arguments: str) -> Fix:
        is_mine = os.access(os.path.dirname(self.tree.on_disk(path)), os.W_OK)
        return Fix(command if is_mine else f"sudo {command}", arguments)

    def _loader(self) -> Fix:
        if self.tree.record:  # setup built it, and apt has no other source.
            return self.setup()
        is_installed = names.LOADER_PACKAGE in self.tree.installed
        return (reinstall if is_installed else install)([names.LOADER_PACKAGE])

    def _group_package(self, defect: Defect) -> str | None:
        """The package that has a pack, or the file behind a link, of a library that is split."""
        if defect.pack:
            return None if defect.pack.path == defect.path else defect.pack.package
        return package_of_stored(defect.elsewhere)

    def _get(self, library: Library, defect: Defect, package: str) -> Fix:
        """apt would remove the marker to install a group that it rules out. setup renews it."""
        wanted = [package]
        if defect.pack and defect.pack.state == "foreign" and defect.path in library.packages:
            wanted.append(library.packages[defect.path].name)  # Either side may be the old one.
        if self.tree.installed.intersection(wanted):
            return reinstall(wanted)
        return self.setup() if names.MARKER_PACKAGE in self.tree.installed else install(wanted)

    def _beside_the_real_file(self, library: Library, unit: Unit, defect: Defect) -> Fix | None:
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
        top = ""
        for name in wanted.split("/"):
            top = os.path.join(top, name)
            if not os.path.lexists(os.path.join(home, top)):
                paths = [os.path.join(real_home, top), os.path.join(home, top)]
                return self._as_owner(paths[1], f"ln -s {shlex.join(paths)}")
        return None

    def _from_debian(self, library: Library, unit: Unit, defect: Defect) -> Fix:
        package = library.packages.get(defect.path)
        if package is None and defect.kind == "absent":
            if defect.target and self._serves(
                library, self._dropped_by_setup(library), defect.target
            ):
                return self.setup()
            below = (path for path in library.packages if path.startswith(f"{defect.path}/"))
            package = library.packages.get(next(below, ""))
        if package is None and defect.kind == "spoilt":
            return self._as_owner(defect.path, "rm", self.tree.as_typed(defect.path))
        if package is None or self._is_as_shipped(library, defect.path):
            if defect.kind == "left-out":
                return in_words(f"{library.name} was made for other GPUs: install Debian's again")
            return in_words(f"{library.name} was built so: use another version, and report a bug")
        return reinstall([package.qualified_name])

    def _from_the_wheel(self, library: Library, defect: Defect) -> Fix:
        assert library.wheel
        was_dropped = defect.target and self._serves(library, library.wheel.dropped, defect.target)
        if was_dropped or library.wheel.had(self.tree.on_disk(defect.path)):
            return library.wheel.reinstall()
        return in_words("the wheel never had it: install the one that does, or another build")

    def _from_the_original(self, library: Library, unit: Unit, defect: Defect) -> Fix:
        """Nothing records where this library came from."""
        reader = _reader(library, unit)
        is_whole_directory = defect.target is None and defect.kind == "absent"
        if reader and is_whole_directory and (fix := self._installed_directory(reader)):
            return fix
        if defect.kind == "left-out":
            return in_words(f"pack the original of {library.name} again, for this GPU too")
        if defect.kind == "loader":
            return in_words(f"copy the directory with {defect.elsewhere} along with the library")
        what = "its kernel files" if unit.is_directory else "it"
        place = self.tree.as_typed(unit.path.partition("*")[0])
        return in_words(f"copy {what} again from where {library.name} came from, to {place}")

    def _installed_directory(self, reader: Member) -> Fix | None:
        """A copy of this machine's library can use this machine's kernel files."""
        name = mentions.reader_name(reader)
        if self.tree.is_image or name not in tensile.VARIABLES:
            return None
        for original in glob.glob(f"/usr/lib/*-linux-*/lib{name}.so.*"):
            directory = tensile.usual_directory(reader, os.path.dirname(original))
            if os.path.isdir(directory) and filecmp.cmp(original, self.tree.on_disk(reader.path)):
                return Fix(f"export {tensile.VARIABLES[name]}={shlex.quote(directory)}")
        return None

    def _has_its_own(self, library: Library, unit: Unit) -> bool:
        """Whether a library that was sent to this directory has another beside itself."""
        reader = _reader(library, unit)
        usual = tensile.usual_directory(reader, posixpath.dirname(reader.path)) if reader else ""
        return bool(usual) and unit.path != f"{usual}/" and os.path.isdir(self.tree.on_disk(usual))

    def _is_as_shipped(self, library: Library, path: str) -> bool:
        """If so, installing the package again would change nothing."""
        package, file = library.packages.get(path), self.tree.on_disk(path)
        if package is None or not (os.path.isfile(file) and os.access(file, os.R_OK)):
            return False
        sums = self.tree.on_disk(f"{dpkg.DATABASE}/info/{package.qualified_name}.md5sums")
        with open(file, "rb") as contents:
            digest = hashlib.file_digest(contents, "md5").hexdigest()
        return f"{digest}  {path}\n" in read_or_empty(sums)

    def _dropped_by_setup(self, library: Library) -> list[Target]:
        dropped: list[Target] = []
        for package in library.distinct_packages:
            if slimmed := self.tree.slimmed(package):
                dropped += parse_targets(slimmed.dropped)
        return dropped

    def _serves(self, library: Library, targets: Iterable[Target], gpu: Target) -> bool:
        return bool(self.archmap.best_fit(targets, gpu, library.suite))


def _reader(library: Library, unit: Unit) -> Member | None:
    return next((member for member in library.members if member.path == unit.reader), None)

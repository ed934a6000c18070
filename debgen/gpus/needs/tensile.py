"""What rocBLAS, hipBLASLt and hipSPARSELt open for a GPU, and in which directory.

All three use Tensile, and go the same way. Each step follows their source:

1. Take the first directory that exists, of a few beside the path that the library was opened by.
2. If that has a directory named for the GPU's ISA, look only there.
3. Read the index, TensileLibrary_lazy_ISA.dat, or else an older one that has all kernels.
4. Load Kernels.so-000-ISA.hsaco.
5. For each call, read the part NAME.dat that the index names, and load NAME.co or NAME.hsaco.

ISA is the GPU's own name, never a generic target's. For each code file, the name is tried plain,
then with -xnack- and -xnack+, until one loads.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from debgen.formats import mentions
from debgen.formats.faults import problem
from debgen.formats.listing import Listing
from debgen.formats.model import Member, Reading
from debgen.formats.target_id import ISA_NAME, Target
from debgen.formats.targets import CODE_OBJECT_SUFFIXES, named_target
from debgen.formats.tensilefile import package_of_stored
from debgen.gpus.archmap import ArchMap, Suite
from debgen.gpus.needs.unit import (
    Defect,
    Unit,
    dangling,
    kernel_file_fault,
    loadable,
    simplified,
    states,
)

# The variable that replaces step 1, by library.
VARIABLES = {
    "rocblas": "ROCBLAS_TENSILE_LIBPATH",
    "hipblaslt": "HIPBLASLT_TENSILE_LIBPATH",
    "hipsparselt": "ROCSPARSELT_TENSILE_LIBPATH",
}
_SEARCHED = {
    "rocblas": ("../../Tensile/library", "library", "../rocblas/library", "rocblas/library"),
    "hipblaslt": ("hipblaslt/library", "../Tensile/library", "library"),
    "hipsparselt": ("hipsparselt/library", "../Tensile/library", "../hipsparselt/library"),
}
_FILE_PREFIXES = ("TensileLibrary", "TensileLiteLibrary", "Kernels.so-000-")
_ISA_DIRECTORY = re.compile(rf"({ISA_NAME})(?:-xnack[+-])?")
_INDEX_SUFFIXES = (".dat", ".yaml", ".dat.zlib")
_XNACK_SUFFIXES = ("", "-xnack-", "-xnack+")
# hipBLASLt's own files: the word in a library that opens one, how its names begin, its usual name.
_EXTENSIONS = (
    ("TensileLiteLibrary", "TensileLiteLibrary_lazy_", "TensileLiteLibrary_lazy_Mapping.dat"),
    ("hipblasltExtOpLibrary", "hipblasltExtOpLibrary", "hipblasltExtOpLibrary.dat"),
    ("hipblasltTransform", "hipblasltTransform", "hipblasltTransform.hsaco"),
)
_PART = re.compile(r"(TensileLibrary_.*Type_.*?)(?:-xnack[+-])?\.(?:dat|yaml|co|hsaco)(?:\.zlib)?")


def is_reader(member: Member) -> bool:
    """rocBLAS can be built without Tensile. It then names itself, and no index."""
    return mentions.reader_name(member) in VARIABLES and member.mentions != {"rocBLAS"}


def is_for_one_call(path: str) -> bool:
    """Only hipblasLtMatrixTransform() loads this, and sid's has code for few of its GPUs."""
    return posixpath.basename(path).startswith("hipblasltTransform")


def directory_of(path: str) -> str | None:
    """The kernel directory that this file is in, if it has a name that Tensile gives."""
    directory, name = posixpath.split(path)
    if not name.startswith(_FILE_PREFIXES):
        return None
    above, last = posixpath.split(directory)
    return (above if _ISA_DIRECTORY.fullmatch(last) else directory) or "."


def searched(reader: Member, home: str, versions: Sequence[str] = ()) -> list[str]:
    """Step 1, for a library that was opened in `home`. Debian puts its version in the path.

    `versions` are tried for a library that tells nothing of itself.
    """
    name = mentions.reader_name(reader) or ""
    versioned = [word for word in reader.mentions if word.endswith("/library")]
    if not reader.mentions:
        versioned = [f"{name}/{version}/library" for version in versions]
    places = (*versioned, *_SEARCHED[name])
    return [posixpath.normpath(posixpath.join(home, place)) for place in places]


def usual_directory(reader: Member, home: str) -> str:
    """Where the kernel files are installed."""
    usual = f"{mentions.reader_name(reader)}/library"
    own = min((word for word in reader.mentions if word.endswith("/library")), default=usual)
    return posixpath.join(home, own)


@dataclass(frozen=True)
class Directories:
    """Judges the kernel directories of one listing."""

    archmap: ArchMap
    listing: Listing
    suite: Suite | None
    complete: bool  # what is not in the listing does not exist

    def is_lost(self, link: Member) -> bool:
        """Whether a link that leads out of the listing leads nowhere, or to an absent package."""
        return self.complete or package_of_stored(link.link) is not None

    def of_reader(self, reader: Member, preferred: str | None) -> Unit:
        """A library is judged by a name through which it finds its files, if it has one."""
        if preferred is not None:
            return self._searching(reader, [preferred], preferred)
        by_home: dict[str, tuple[str, Unit]] = {}
        for name in (reader, *self.listing.links_to(reader)):
            home = posixpath.dirname(name.path)
            if home not in by_home:
                top = posixpath.join(home, mentions.reader_name(reader) or "")
                versions = [each for each in self.listing.names(top) if each[0].isdigit()]
                places = searched(reader, home, versions)
                unit = self._searching(reader, places, usual_directory(reader, home))
                by_home[home] = name.path, unit
        units = [unit for _, unit in by_home.values()]
        best = max(units, key=lambda unit: (len(unit.targets), len(unit.files)))
        warnings = []
        for path, unit in by_home.values():
            if len(unit.targets) < len(best.targets):
                cause = f"a program that opens it by this name looks for kernels in {unit.path}"
                warnings.append((path, f"{cause}, and fails; they are in {best.path}"))
        warnings += self._without_its_name(reader)
        files = dict.fromkeys(path for unit in units for path in unit.files)
        return best._replace(warnings=tuple(warnings), files=tuple(files))

    def _without_its_name(self, reader: Member) -> list[tuple[str, str]]:
        """Programs ask for librocblas.so.4. A wheel's librocblas.so is asked for as it is."""
        wanted = reader.soname
        names = [posixpath.basename(each.path) for each in (reader, *self.listing.links_to(reader))]
        if wanted in names or not names[0].startswith(wanted):
            return []
        return [(reader.path, f"programs open it as {wanted}, and no link has that name")]

    def _searching(self, reader: Member, places: Sequence[str], usual: str) -> Unit:
        present = [place for place in places if self.listing.is_directory(place)]
        if present:
            return self.unit(present[0], reader, present[1:])
        defect = Defect(None, usual, "this directory of kernel files is missing", "absent")
        return Unit(f"{usual}/", (frozenset(),), (defect,), reader=reader.path)

    def unit(self, top: str, reader: Member | None = None, hidden: Sequence[str] = ()) -> Unit:
        """`hidden` are the directories that the library would have taken, but for this one."""
        paths = self._paths(top)
        files = [file for path in paths if (file := self.listing.file(path))]
        named = {target for path in paths if (target := named_target(path, self.archmap))}
        isas = {target.processor for target in named} | self._promised(reader, files)
        names = tuple(posixpath.basename(path) for path in paths)

        served, defects = [], []
        for isa in sorted(isa for isa in isas if not isa.endswith("-generic")):
            for gpu in states(self.archmap, Target(isa)):
                found = self._defects(gpu, [top, *hidden], reader, names)
                defects += found
                if not found:
                    served.append(gpu)
        for target in sorted(named):
            if target.processor.endswith("-generic"):
                cause = f"its files are named for {target}, but are opened by the GPU's own name"
                defects.insert(0, Defect(target, f"{top}/", cause, "misbuilt"))
        return Unit(
            f"{top}/",
            (simplified(served),),
            tuple(defects),
            formats=frozenset(bundle.format for file in files for bundle in file.bundles),
            files=tuple(dict.fromkeys(file.path for file in files if file.kind != "directory")),
            reader=reader.path if reader else None,
        )

    def _paths(self, top: str) -> list[str]:
        """What lies in a kernel directory, and in its directories for single ISAs."""
        paths = []
        for name in self.listing.names(top):
            paths.append(f"{top}/{name}")
            if _ISA_DIRECTORY.fullmatch(name):
                paths += [f"{top}/{name}/{each}" for each in self.listing.names(f"{top}/{name}")]
        return paths

    def _promised(self, reader: Member | None, files: Sequence[Member]) -> set[str]:
        """The ISAs of the library's own code, and those that the shared indexes speak of."""
        if reader is None:
            return set()
        isas = {target.processor for bundle in reader.bundles for target in bundle.targets}
        isas.update(pack.target.processor for pack in reader.packs)
        for file in files:
            if not file.named_target:
                isas.update(re.findall(ISA_NAME, " ".join(file.mentions)))
        return isas

    def _defects(
        self, gpu: Target, tops: Sequence[str], reader: Member | None, names: tuple[str, ...]
    ) -> list[Defect]:
        """Step 2. If a directory that the library passes over would do, that is the one defect."""
        xnack = dict(gpu.features).get("xnack")
        own = [gpu.processor]
        if xnack is not None:
            own.insert(0, f"{gpu.processor}-xnack{'+' if xnack else '-'}")
        places = [place for top in tops for place in (*(f"{top}/{name}" for name in own), top)]
        chosen, *others = [place for place in places if self.listing.is_directory(place)]

        defects = _Visit(self, gpu, chosen, reader, names, others).defects()
        if not defects:
            return []
        for other in others:
            if not _Visit(self, gpu, other, reader, names, ()).defects():
                cause = f"the library looks only in this directory, and the files are in {other}/"
                return [Defect(gpu, chosen, cause, "shadow", elsewhere=other)]
        return defects


@dataclass(frozen=True)
class _Visit:
    """Steps 3 to 5, for one GPU in one setting of its features, and in one directory."""

    tree: Directories
    gpu: Target
    directory: str
    reader: Member | None
    all_names: tuple[str, ...]  # of every ISA's files
    passed_over: Sequence[str]  # the directories that the library does not get to

    def defects(self) -> list[Defect]:
        found = [*self._index_and_parts(), *self._source_kernels(), *self._extensions()]
        # rocblas_initialize() loads every code file of the ISA, whatever the index says.
        for name in self.tree.listing.names(self.directory):
            target = named_target(name, self.tree.archmap)
            is_own = target and target.processor == self.gpu.processor and self._suits(target)
            if is_own and name.endswith(CODE_OBJECT_SUFFIXES):
                found.append(self._fault(name))
        return list(dict.fromkeys(defect for defect in found if defect))

    def _index_and_parts(self) -> Iterator[Defect | None]:
        isa = self.gpu.processor
        stems = (f"TensileLibrary_lazy_{isa}", f"TensileLibrary_{isa}", "TensileLibrary")
        name = self._index_file(stems)
        if not self._has(name):
            yield self._missing(name) if self._needs_an_index() else None
            return
        yield self._fault(name)
        words = self._words(name)
        parts = {word for word in words if word.startswith("TensileLibrary_")}
        if not parts and "_lazy_" in name:
            parts = self._parts_that_remain()
        for part in sorted(parts):
            yield from self._part(part)
        if not parts and isa in words and mentions.ASSEMBLY_KERNELS in words:
            yield self._code(f"TensileLibrary_{isa}", ".co")

    def _index_file(self, stems: Sequence[str]) -> str:
        """The first of an index's names that is there, or else its usual name."""
        names = [stem + suffix for stem in stems for suffix in _INDEX_SUFFIXES]
        return next(filter(self._has, names), names[0])

    def _needs_an_index(self) -> bool:
        """Code objects that lie by themselves are no library's directory."""
        if self.reader:
            return True
        is_indexed = any(
            (_PART.fullmatch(name) and "gfx" in name) or name.startswith("TensileLibrary_lazy_")
            for name in self.all_names
        )
        return is_indexed and len(self.all_names) > 1

    def _parts_that_remain(self) -> set[str]:
        """For an index that cannot be read, the files' names are all there is to go by."""
        parts = set()
        for name in self.tree.listing.names(self.directory):
            match = _PART.fullmatch(name)
            if match and match[1].endswith(f"_{self.gpu.processor}"):
                parts.add(match[1].replace(f"_fallback_{self.gpu.processor}", "_fallback"))
        return parts

    def _part(self, part: str) -> Iterator[Defect | None]:
        name = self._index_file([part])
        yield self._fault(name)
        words = self._words(name)
        # All ISAs share the index of a fallback, and each has its own code for it.
        is_shared = "fallback" in part and "gfx" not in part
        source_stem = f"{part}_{self.gpu.processor}" if is_shared else part
        source, assembly = self._code(source_stem, ".hsaco"), self._code(part, ".co")
        if mentions.SOURCE_KERNELS in words:
            yield source
        if mentions.ASSEMBLY_KERNELS in words:
            yield assembly
        if source and assembly:  # Whatever its index says, a part needs one of the two.
            yield source if is_shared or mentions.SOURCE_KERNELS in words else assembly

    def _source_kernels(self) -> Iterator[Defect | None]:
        prefix = "Kernels.so-000-"
        is_named = self.reader is not None and prefix in self.reader.mentions
        if is_named or self._any_file(prefix):
            yield self._code(prefix + self.gpu.processor, ".hsaco")

    def _extensions(self) -> Iterator[Defect | None]:
        """hipBLASLt's own files. Later releases have one for each ISA, under a longer name."""
        words = set(self.reader.mentions if self.reader else ())
        # The files that remain may tell too, as may the SONAME: the mapping came with version 1.
        is_recent = self.reader and re.match(r"libhipblaslt.*\.so\.[1-9]", self.reader.soname)
        if (is_recent and not words) or self._any_file("TensileLiteLibrary_lazy_"):
            words.add("TensileLiteLibrary")
        names = self.tree.listing.names(self.directory)
        for word, prefix, usual in _EXTENSIONS:
            if word in words:
                own = (name for name in names if name.startswith(prefix) and self._is_for_gpu(name))
                yield self._fault(next(own, usual))
        operations = f"extop_{self.gpu.processor}.co"
        if operations in self._words("hipblasltExtOpLibrary.dat"):
            yield self._fault(operations)

    def _any_file(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self.all_names)

    def _is_for_gpu(self, name: str) -> bool:
        target = named_target(name, self.tree.archmap)
        is_data = name.endswith((*_INDEX_SUFFIXES, ".hsaco"))
        return is_data and (target is None or target.processor == self.gpu.processor)

    def _code(self, stem: str, suffix: str) -> Defect | None:
        """Why none of a code file's three names loads."""
        defects = []
        for name in (stem + xnack + suffix for xnack in _XNACK_SUFFIXES):
            target = named_target(name, self.tree.archmap)
            if self._has(name) and (target is None or self._suits(target)):
                defects.append(self._fault(name) or self._mismatch(name))
        if defects:
            return defects[0] if all(defects) else None
        if any(self._has(stem + xnack + suffix) for xnack in _XNACK_SUFFIXES[1:]):
            stem += "-xnack+" if ("xnack", True) in self.gpu.features else "-xnack-"
        return self._missing(stem + suffix)

    def _mismatch(self, name: str) -> Defect | None:
        """The file is sound, but its code may insist on a feature that its name does not show."""
        file = self.tree.listing.file(self._path(name))
        bundles = file.bundles if file else ()
        codes = {code for bundle in bundles for code in loadable(bundle, self.tree.suite)}
        if not bundles or self.tree.archmap.best_fit(codes, self.gpu, self.tree.suite):
            return None
        held = ", ".join(sorted(map(str, codes))) or "a bundle that this runtime cannot read"
        return Defect(self.gpu, self._path(name), f"it holds {held}", "misbuilt")

    def _fault(self, name: str) -> Defect | None:
        path = self._path(name)
        entry, file = self.tree.listing.entry(path), self.tree.listing.file(path)
        if entry is None:
            return self._missing(name)
        if file is None:
            is_lost = self.tree.is_lost(entry)
            return dangling(self.gpu, replace(entry, path=path)) if is_lost else None
        if file.tensile and file.tensile.left_out:
            return Defect(self.gpu, path, f"it was left out; {file.tensile.remedy}", "left-out")
        fault = self._fault_of_contents(replace(file, path=path, named_target=entry.named_target))
        return Defect(self.gpu, path, fault, elsewhere=entry.link) if fault else None

    def _fault_of_contents(self, file: Member) -> str | None:
        facts = self.reader.elf if self.reader else None
        if file.tensile and facts and facts.tensile_reading != Reading.THROUGH_LOADER:
            return "it is compressed, and this library has not been cut to read such files"
        if file.kind == "directory":
            return "it is a directory"
        if file.kind == "other":
            return file.error or "it is a device, a pipe or a socket"
        if file.kind != "file":
            return None
        if not file.size:
            return "it is empty"
        is_code = file.path.endswith(CODE_OBJECT_SUFFIXES)
        if not file.error and is_code != (file.binary is not None):
            return "it is not a code object" if is_code else "it is not an index"
        if not file.error and self._is_junk_index(file):
            return "it is not an index"
        return problem(file) or kernel_file_fault(self.tree.archmap, file, self.tree.suite)

    def _is_junk_index(self, file: Member) -> bool:
        """Every index has some words that the scan notes. A compressed one may not be unpacked."""
        reads_indexes = self.reader is not None and "TensileLibrary" in self.reader.mentions
        is_index = re.fullmatch(r"TensileLibrary.*\.dat", posixpath.basename(file.path))
        return bool(reads_indexes and is_index) and not (file.mentions or file.tensile)

    def _missing(self, name: str) -> Defect:
        for other in self.passed_over:
            if self.tree.listing.file(f"{other}/{name}"):
                cause = f"it is missing; the library does not look in {other}/, which has it"
                elsewhere = f"{other}/{name}"
                return Defect(self.gpu, self._path(name), cause, "misplaced", elsewhere=elsewhere)
        return Defect(self.gpu, self._path(name), "it is missing", "absent")

    def _suits(self, named: Target) -> bool:
        """Whether the features in a file's name are the GPU's."""
        return bool(self.tree.archmap.fit(Target(self.gpu.processor, named.features), self.gpu))

    def _words(self, name: str) -> frozenset[str]:
        index = self.tree.listing.file(self._path(name))
        return index.mentions if index else frozenset()

    def _has(self, name: str) -> bool:
        return self.tree.listing.entry(self._path(name)) is not None

    def _path(self, name: str) -> str:
        return posixpath.normpath(f"{self.directory}/{name}")

"""A first, unsplit packaging for an upstream CMake tree. adopt() then splits it like any other."""

import re
import time
from collections.abc import Sequence

from debgen.base.errors import UserError
from debgen.base.names import PACKAGE_NAME, package_for_soname
from debgen.gpus.archmap import Suite
from debgen.source import architectures, changelog, cmake, config, templates
from debgen.source.cmake import CMakeCommand
from debgen.source.tree import Tree

_TEAM = "Debian ROCm Team <debian-ai@lists.debian.org>"
_ROCM_REPOSITORIES = "https://github.com/rocm"  # ROCm, and its earlier ROCmSoftwarePlatform
_ROCM_LIBRARY = r"(?:roc|hip)(?:prim|blas|sparse|solver|fft|rand|thrust|cub)|rccl|miopen"
_NOT_FOR_DEBIAN = (
    r"BUILD_FILE_REORG_BACKWARD_COMPATIBILITY|\w*BUILD_(CLIENTS\w*|TESTS?|BENCHMARKS?)"
)


def write(tree: Tree, suite: Suite | None, targets: Sequence[str], soname: str | None) -> None:
    calls = cmake.read(tree.root)
    project = next((call for call in calls if call.name == "project"), None)
    source = re.sub(r"[^a-z0-9+.]+", "-", project.arguments[0].lower()) if project else ""
    if project is None or not re.fullmatch(PACKAGE_NAME, source):
        raise UserError(
            "no project() with a name that suits a package",
            path="CMakeLists.txt",
            remedy="run debgen init at the top of the upstream tree",
        )
    sonames = [soname] if soname else _sonames(calls, source)
    stems = [name.partition(".so")[0] for name in sonames]
    package, dev = package_for_soname(sonames[0]), f"{package_for_soname(stems[0] + '.so')}-dev"
    programs = _programs(calls)
    holders, licence = _licence(tree)
    person = changelog.author(_TEAM)
    entry = changelog.empty_entry(source, f"{_version(tree, calls)}-1", person)
    repository = _repository(tree, calls, project.arguments[0])
    computes_list = bool(suite and suite.has_rocm_target_arch)
    variables = {
        "source": source,
        "name": re.sub(r"[^\w.+-]", "-", project.arguments[0]),
        "package": package,
        "dev": dev,
        "maintainer": person,
        "build_depends": sorted(_build_depends(calls, source, computes_list)),
        "summary": _summary(calls),
        "compat": suite.compat if suite else Suite.compat,
        "standards_version": suite.standards_version if suite else Suite.standards_version,
        "architectures": " ".join(architectures.WITH_HIP),
        "soname": sonames[0],
        "repository": repository,
        "tag_prefix": "rocm-" if repository.lower().startswith(_ROCM_REPOSITORIES) else "v?",
        "targets": "$(shell rocm-target-arch --sep ';')" if computes_list else ";".join(targets),
        "flags": _flags(tree, calls),
        "programs": programs,
        "holders": holders,
        "licence": licence,
        "is_expat": any("Permission is hereby granted, free of" in line for line in licence),
        "year": time.strftime("%Y", time.localtime(changelog.now())),
    }
    for name in ("control", "rules", "copyright", "watch", "tests/control"):
        text = templates.render(tree, f"new/{name.replace('/', '-')}", **variables)
        tree.write(f"debian/{name}", text, executable=name == "rules")
    lists = {
        f"{package}.install": [f"usr/lib/*/{stem}.so.*" for stem in stems],
        f"{dev}.install": [f"usr/lib/*/{stem}.so" for stem in stems] + _development_files(calls),
        f"{source}-tools.install": [f"usr/bin/{name}" for name in programs],
        "not-installed": ["usr/share/doc/*"],
        "source/format": ["3.0 (quilt)"],
    }
    for name, lines in lists.items():
        if lines:
            tree.write(f"debian/{name}", "".join(f"{line}\n" for line in sorted(lines)))
    tree.write(changelog.PATH, changelog.add_item(entry, "Initial release.")[0])


def _sonames(calls: list[CMakeCommand], source: str) -> list[str]:
    """The shared libraries, the project's namesake first."""
    names: dict[str, str] = {}
    versions: dict[str, str] = {}
    for call in calls:
        target = call.arguments[0]
        if call.name == "rocm_set_soversion" and len(call.arguments) > 1:
            versions[target] = call.arguments[1].partition(".")[0]
        elif call.name in ("set_target_properties", "set_property"):
            target = call.after("TARGET") or target
            if version := call.after("SOVERSION") or versions.get(target) or call.after("VERSION"):
                versions[target] = version
            names[target] = call.after("OUTPUT_NAME") or names.get(target, target)
    libraries = [c for c in calls if c.name == "add_library" and c.arguments[0] in versions]
    libraries = [call for call in libraries if not call.conditional] or libraries
    targets = [call.arguments[0] for call in libraries]
    found = {f"lib{names.get(target, target)}.so.{versions[target]}" for target in targets}
    valid = [soname for soname in sorted(found) if re.fullmatch(config.SONAME, soname)]
    if not valid:
        raise UserError(
            "cannot find a shared library with a SOVERSION",
            path="CMakeLists.txt",
            remedy="name it, as in --soname libfoo.so.0",
        )
    return sorted(valid, key=lambda soname: not soname.lower().startswith(f"lib{source}.so"))


def _version(tree: Tree, calls: list[CMakeCommand]) -> str:
    """The release in the directory's name comes first: ROCm tags differ from library versions."""
    declared = (c.after("VERSION") for c in calls if c.name in ("project", "rocm_setup_version"))
    candidates = [tree.root.name.rpartition("-")[2].removeprefix("v"), *declared]
    return next((v for v in candidates if re.fullmatch(r"\d+(\.\d+)+[a-z0-9~+]*", v)), "0.0")


def _repository(tree: Tree, calls: list[CMakeCommand], name: str) -> str:
    """The project's page on GitHub, if CMakeLists.txt or the README names one."""
    texts = [call.after("HOMEPAGE_URL") for call in calls if call.name == "project"]
    texts += [tree.require("README.md")] if tree.is_text("README.md") else []
    address = rf"https://github\.com/[\w.-]+/{re.escape(name)}(?![\w-])"
    match = re.search(address, "\n".join(texts), re.IGNORECASE | re.ASCII)
    return match[0] if match and re.fullmatch(r"[\w.-]+", name) else ""


def _summary(calls: list[CMakeCommand]) -> str:
    described = (call for call in calls if call.name in ("project", "rocm_create_package"))
    text = next(filter(None, (call.after("DESCRIPTION") for call in described)), "")
    text = " ".join(text.replace("$", "").split()).rstrip(".")
    return text if 0 < len(text) < 56 else "GPU library for AMD ROCm"


def _build_depends(calls: list[CMakeCommand], source: str, computes_list: bool) -> set[str]:
    depends = {"cmake", "hipcc", "libamdhip64-dev"}
    if computes_list:
        depends.add("pkg-rocm-tools")
    for call in calls:
        first = call.arguments[0].lower()
        if call.name.startswith("rocm_"):
            depends.add("rocm-cmake")
        elif call.name == "find_package" and re.fullmatch(_ROCM_LIBRARY, first) and first != source:
            if "REQUIRED" in call.arguments or not call.conditional:
                depends.add(f"lib{first}-dev")
        elif call.name in ("project", "enable_language") and "Fortran" in call.arguments:
            depends.add("gfortran")
    return depends


def _flags(tree: Tree, calls: list[CMakeCommand]) -> list[str]:
    """Switch off test programs, and parts whose directory is an empty git submodule."""
    empty = {d.name.upper() for d in tree.root.iterdir() if d.is_dir() and not any(d.iterdir())}
    options = set()
    for call in calls:
        name = call.arguments[0]
        is_on = call.name == "option" and call.arguments[-1].upper() == "ON"
        is_unwanted = re.fullmatch(_NOT_FOR_DEBIAN, name) or name.removeprefix("BUILD_") in empty
        if is_on and is_unwanted and re.fullmatch(r"\w+", name):
            options.add(name)
    if any(call.name.startswith("rocm_") for call in calls):
        options.add("ROCM_SYMLINK_LIBS")
    return [f"-D{name}=OFF" for name in sorted(options)]


def _installs(calls: list[CMakeCommand]) -> list[CMakeCommand]:
    return [call for call in calls if re.match(r"(rocm_)?install|rocm_export", call.name)]


def _programs(calls: list[CMakeCommand]) -> list[str]:
    built = {call.arguments[0] for call in calls if call.name == "add_executable"}
    installed = {
        word for call in _installs(calls) if not call.conditional for word in call.arguments
    }
    return sorted(name for name in built & installed if re.fullmatch(r"[\w.+-]+", name))


def _development_files(calls: list[CMakeCommand]) -> list[str]:
    text = " ".join(" ".join((call.name, *call.arguments)) for call in _installs(calls))
    kinds = {
        "usr/include": r"include|INCLUDE|PUBLIC_HEADER|FILE_SET|\.h(pp)?\b",
        "usr/lib/*/cmake": r"rocm_export_targets|install EXPORT|/cmake",
        "usr/lib/*/pkgconfig": r"pkgconfig",
    }
    return [path for path, sign in kinds.items() if re.search(sign, text)]


def _licence(tree: Tree) -> tuple[list[str], list[str]]:
    """The copyright holders and the licence's lines, from upstream's licence file."""
    names = sorted(p.name for p in tree.root.iterdir() if p.is_file() and not p.is_symlink())
    name = next((n for n in names if re.match(r"LICEN[CS]E|COPYING", n, re.IGNORECASE)), None)
    lines = [line.strip() for line in (tree.require(name) if name else "").splitlines()]
    notice = re.compile(r"Copyright\s+(?:(?:\([Cc]\)|©)\s*)?(\d{4}.*)")
    holders = [match[1] for match in map(notice.match, lines) if match]
    text = "\n".join(line for line in lines if not notice.match(line)).strip()
    return holders, [line or "." for line in re.sub(r"\n{3,}", "\n\n", text).splitlines()]

"""Small unsplit source packages that gcc builds in seconds.

A toy library has no GPU code. It returns the ISA list that it was configured with, which is all
that tests of packaging need.
"""

import shlex
import subprocess
import textwrap

TEN_ISAS = "gfx803;gfx900;gfx906;gfx908;gfx90a;gfx1010;gfx1030;gfx1100;gfx1101;gfx1102"
MAINTAINER = "debgen tests <tests@debgen.example>"


def write_files(root, files):
    """Write {relative path: text}, dedented. Files that start with #! become executable."""
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(text).lstrip("\n")
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)
    return root


def edit(path, old, new):
    text = path.read_text()
    assert old in text, f"{old!r} is not in {path}"
    path.write_text(text.replace(old, new))


def changelog_entry(source, version, distribution="unstable"):
    return (
        f"{source} ({version}) {distribution}; urgency=medium\n\n  * Upload {version}.\n\n"
        f" -- {MAINTAINER}  Mon, 01 Jun 2026 12:00:00 +0000\n"
    )


def release(tree, version=None):
    """Mark the open changelog entry as uploaded; with `version`, then add a released entry."""
    path = tree / "debian/changelog"
    text = path.read_text().replace("UNRELEASED", "unstable")
    if version:
        text = changelog_entry(text.split()[0], version) + "\n" + text
    path.write_text(text)


def _source(name, version, build_depends):
    return (
        {
            "debian/source/format": "3.0 (quilt)\n",
            "debian/changelog": changelog_entry(name, version),
            "debian/copyright": """
            Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/

            Files: *
            Copyright: 2026 The debgen authors
            License: CC0-1.0
             See /usr/share/common-licenses/CC0-1.0.
            """,
        },
        f"""
            Source: {name}
            Section: libs
            Priority: optional
            Maintainer: {MAINTAINER}
            Build-Depends: debhelper-compat (= 13), cmake{build_depends}
            Standards-Version: 4.7.0
            Rules-Requires-Root: no
            """,
    )


def write_library(tree, name="toy", version="1.0-1", targets=TEN_ISAS, uses=None, data=False):
    """Source `name`, with libNAME0 and libNAME-dev. `NAME_targets()` returns the ISA list.

    `uses` names another toy library to link. `data` adds /usr/lib/T/NAME/kernels/ISA.dat.
    """
    files, source = _source(name, version, f", lib{uses}-dev" if uses else "")
    data_rules = f"""
            foreach(isa IN LISTS AMDGPU_TARGETS)
              file(WRITE ${{CMAKE_BINARY_DIR}}/kernels/${{isa}}.dat "${{isa}}")
            endforeach()
            install(DIRECTORY ${{CMAKE_BINARY_DIR}}/kernels
              DESTINATION ${{CMAKE_INSTALL_LIBDIR}}/{name})
            """
    files |= {
        "CMakeLists.txt": f"""
            cmake_minimum_required(VERSION 3.16)
            project({name} C)
            include(GNUInstallDirs)
            string(REPLACE ";" " " targets "${{AMDGPU_TARGETS}}")
            add_library({name} SHARED {name}.c)
            target_compile_definitions({name} PRIVATE "TARGETS=\\"${{targets}}\\"")
            target_link_libraries({name} PRIVATE {uses or ""})
            set_target_properties({name} PROPERTIES VERSION 0.1 SOVERSION 0)
            install(TARGETS {name})
            """
        + (data_rules if data else ""),
        f"{name}.c": f"const char *{name}_targets(void) {{ return TARGETS; }}\n"
        + (
            f"const char *{uses}_targets(void);\n"
            f"const char *{name}_uses(void) {{ return {uses}_targets(); }}\n"
            if uses
            else ""
        ),
        "debian/control": source
        + f"""
            Package: lib{name}0
            Architecture: any
            Depends: ${{misc:Depends}}, ${{shlibs:Depends}}
            Description: stand-in for a GPU library
             It reports the GPU targets that it was built for.

            # The maintainer's comment.
            Package: lib{name}-dev
            Section: libdevel
            Architecture: any
            Depends: lib{name}0 (= ${{binary:Version}}), ${{misc:Depends}}
            Description: stand-in for a GPU library - development files
             It holds the link that the linker needs.
            """,
        "debian/rules": f"""
            #!/usr/bin/make -f
            CMAKE_FLAGS = -DAMDGPU_TARGETS="{targets}"

            %:
            \tdh $@

            override_dh_auto_configure:
            \tdh_auto_configure -- $(CMAKE_FLAGS)
            """,
        f"debian/lib{name}0.install": f"usr/lib/*/lib{name}.so.*\n"
        + (f"usr/lib/*/{name}/kernels\n" if data else ""),
        f"debian/lib{name}-dev.install": f"usr/lib/*/lib{name}.so\n",
    }
    return write_files(tree, files)


def build(builder, tree, options="-b", env=None, check=True):
    """Run dpkg-buildpackage on a tree below builder.shared. The packages land beside the tree."""
    directory = shlex.quote(str(tree.relative_to(builder.shared)))
    env = {"DEB_BUILD_OPTIONS": "noautodbgsym parallel=2", **(env or {})}
    return builder.run(f"cd {directory}; dpkg-buildpackage -us -uc {options}", env=env, check=check)


def offer(machine, directory="."):
    """Let the machine's apt see the .debs in /build/DIRECTORY. Indexes them on the host."""
    repository = machine.shared / directory
    with open(repository / "Packages", "w") as index:
        subprocess.run(
            ["dpkg-scanpackages", "--multiversion", "."],
            cwd=repository, stdout=index, stderr=subprocess.DEVNULL, check=True,
        )  # fmt: skip
    machine.run(
        f"""
        echo 'deb [trusted=yes] file:/build/{directory} ./' > /etc/apt/sources.list.d/local.list
        printf 'Package: *\\nPin: origin ""\\nPin-Priority: 990\\n' > /etc/apt/preferences.d/local
        apt-get -qq update -o APT::Get::List-Cleanup=0 -o Dir::Etc::SourceParts=- \\
            -o Dir::Etc::SourceList=sources.list.d/local.list
        """
    )

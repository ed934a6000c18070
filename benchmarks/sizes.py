"""The sizes of Debian's ROCm stack once it is converted.

`python -m benchmarks.sizes` prints them all as a table, and draws docs/sizes.svg.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from debgen.base import names
from tests.repository import real
from tests.support.cli import ROOT

from .harness import Result

MIB = 1 << 20
COLUMNS = {
    "debian": "Debian's, installed", "all_gpus": "All GPUs", "gfx10": "gfx10", "gfx11": "gfx11",
    "download_debian": "Debian's, download", "download_all_gpus": "All GPUs",
    "download_gfx10": "gfx10", "download_with_dbgsym": "All, with `-dbgsym`",
}  # fmt: skip
# The most MiB, by column.
STACK_GOALS = {"all_gpus": 900, "gfx10": 290, "gfx11": 350, "download_all_gpus": 770}
GOALS_FOR_ALL_GPUS = {("trixie", "librocblas0"): 115, ("trixie", "librocsparse0"): 80}
# experimental's libraries are built with --offload-compress, so they are the ones to beat.
CHARTED = {
    "rocSPARSE": {"sid": "librocsparse1", "experimental": "librocsparse1"},
    "rocBLAS": {"sid": "librocblas4", "experimental": "librocblas5"},
}
SUITE_TITLES = {"sid": "sid", "experimental": "experimental, with --offload-compress"}


@dataclass(frozen=True)
class Sizes:
    """In MiB. A mirror carries the download for all GPUs, and the debug archive the rest."""

    debian: float
    all_gpus: float
    gfx10: float
    gfx11: float
    download_debian: float
    download_all_gpus: float
    download_gfx10: float
    download_with_dbgsym: float


def sizes_of(suite: str, package: str) -> Sizes:
    entry = real.converted(suite, package)
    files = {file["package"]: file for file in entry["files"]}

    def total(key: str, packages: Iterable[str]) -> float:
        return float(sum(files[name][key] for name in packages if name in files)) / MIB

    def alone(group: str) -> list[str]:
        return [package, names.group_package(package, group)]

    ordinary = [name for name in files if not name.endswith(names.DBGSYM_SUFFIX)]
    return Sizes(
        debian=entry["original"]["installed_size"] / MIB,
        all_gpus=total("installed_size", ordinary),
        gfx10=total("installed_size", alone("gfx10")),
        gfx11=total("installed_size", alone("gfx11")),
        download_debian=entry["original"]["size"] / MIB,
        download_all_gpus=total("size", ordinary),
        download_gfx10=total("size", alone("gfx10")),
        download_with_dbgsym=total("size", files),
    )


def stack_sizes(suite: str) -> Sizes:
    libraries = [sizes_of(suite, package) for package in real.STACK[suite]]
    return Sizes(**{name: sum(getattr(one, name) for one in libraries) for name in COLUMNS})


def measure() -> list[Result]:
    results = []
    stack = stack_sizes("sid")
    for column, goal in STACK_GOALS.items():
        name = f"sid's stack, {column.replace('_', ' ')}"
        results.append(Result(name, getattr(stack, column), "bound", goal, "MiB", 1))
    for (suite, package), goal in GOALS_FOR_ALL_GPUS.items():
        size = sizes_of(suite, package).all_gpus
        results.append(Result(f"{suite} {package}, all GPUs", size, "bound", goal, "MiB", 1))
    for package in real.STACK["experimental"]:
        sizes, name = sizes_of("experimental", package), f"experimental {package}, all GPUs"
        results.append(Result(name, sizes.all_gpus, "Debian's", sizes.debian, "MiB", 1))
    return results


def chart(rows: Mapping[str, Mapping[str, Sizes]]) -> str:
    """A row of panels for each library, on one scale. The background suits dark pages too."""
    width, label, longest, step, top, row_height = 440, 130, 220, 24, 68, 104
    height = top + row_height * len(rows) - 24
    title = "Installed size"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * len(SUITE_TITLES)}"'
        f' height="{height}" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-size="15" font-weight="bold">{title}</text>',
    ]
    for row, (library, panels) in enumerate(rows.items()):
        whole = max(sizes.debian for sizes in panels.values())
        for column, (suite, sizes) in enumerate(panels.items()):
            x, y = column * width + label, top + row * row_height
            heading = f"{library} in {SUITE_TITLES[suite]}"
            parts.append(f'<text x="{x - label + 16}" y="{y - 10}" fill="#59636e">{heading}</text>')
            bars = {
                "Debian's": sizes.debian,
                "packs, all GPUs": sizes.all_gpus,
                "packs, gfx10": sizes.gfx10,
            }
            for name, size in bars.items():
                length = round(longest * size / whole)
                colour = "#2f6fbd" if name.startswith("packs") else "#8c959f"
                parts += [
                    f'<text x="{x - 8}" y="{y + 13}" text-anchor="end">{name}</text>',
                    f'<rect x="{x}" y="{y}" width="{length}" height="17" fill="{colour}"/>',
                    f'<text x="{x + length + 6}" y="{y + 13}">{size:,.0f} MiB</text>',
                ]
                y += step
    return "\n".join([*parts, "</svg>", ""])


def main() -> None:
    rows = {}
    for library, packages in CHARTED.items():
        rows[library] = {suite: sizes_of(suite, package) for suite, package in packages.items()}
    (ROOT / "docs/sizes.svg").write_text(chart(rows))

    table = {}
    for suite, stack in real.STACK.items():
        table |= {f"{suite} `{package}`": sizes_of(suite, package) for package in stack}
        table[f"**{suite}, in all**"] = stack_sizes(suite)
    print(f"| MiB | {' | '.join(COLUMNS.values())} |\n|---|{'--:|' * len(COLUMNS)}")
    for name, sizes in table.items():
        print(f"| {name} | {' | '.join(f'{size:,.0f}' for size in vars(sizes).values())} |")


if __name__ == "__main__":
    main()

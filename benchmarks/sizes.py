"""The sizes of Debian's ROCm stack once it is converted, and the size of slim's output.

`python -m benchmarks.sizes` prints them all as tables, and draws docs/sizes.svg.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from debgen.base import names
from tests.repository import real
from tests.slim.runtime import ideal_size
from tests.support.archive import binary_package
from tests.support.cli import ROOT, debgen

from .harness import DEBGEN, Result, run
from .inputs import rocsparse

MIB = 1 << 20
# The most installed MiB, for all GPUs and for gfx10.
BOUNDS = {
    ("trixie", "librocsparse0"): (85, 36),
    ("sid", "librocsparse1"): (160, 85),
    ("sid", "libggml0-backend-hip"): (70, 30),
}
CHARTED = {
    "rocSPARSE on sid": ("sid", "librocsparse1"),
    "ggml's HIP back end on sid": ("sid", "libggml0-backend-hip"),
}
COLUMNS = {
    "today": "Installed today", "all_gpus": "All GPUs", "gfx10": "gfx10", "gfx11": "gfx11",
    "download_today": "Download today", "download_all_gpus": "All GPUs", "download_gfx10": "gfx10",
    "download_with_dbgsym": "With `-dbgsym`",
}  # fmt: skip


@dataclass(frozen=True)
class Sizes:
    """In MiB. A mirror carries the download for all GPUs, and the debug archive the rest."""

    today: float
    all_gpus: float
    gfx10: float
    gfx11: float
    download_today: float
    download_all_gpus: float
    download_gfx10: float
    download_with_dbgsym: float


def sizes_of(suite: str, package: str) -> Sizes:
    entry = real.converted(suite, package)
    files = {file["package"]: file for file in entry["files"]}

    def total(key: str, packages: Iterable[str]) -> float:
        return float(sum(files[name][key] for name in packages if name in files)) / MIB

    def alone(group: str) -> list[str]:
        return [package, names.common(package), names.group_package(package, group)]

    ordinary = [name for name in files if not name.endswith(names.DBGSYM_SUFFIX)]
    return Sizes(
        today=entry["original"]["installed_size"] / MIB,
        all_gpus=total("installed_size", ordinary),
        gfx10=total("installed_size", alone("gfx10")),
        gfx11=total("installed_size", alone("gfx11")),
        download_today=entry["original"]["size"] / MIB,
        download_all_gpus=total("size", ordinary),
        download_gfx10=total("size", alone("gfx10")),
        download_with_dbgsym=total("size", files),
    )


def stack_sizes(suite: str) -> Sizes:
    libraries = [sizes_of(suite, package) for package in real.STACK[suite]]
    return Sizes(**{name: sum(getattr(one, name) for one in libraries) for name in COLUMNS})


def compressed_forecast(suite: str, package: str) -> float:
    """Installed MiB if it were built with --offload-compress, by debgen inspect."""
    found = json.loads(debgen("inspect", "--json", binary_package(suite, package)).stdout)
    sizes = {choice["choice"]: choice["default"] for choice in found["choices"]}
    return float(sizes["compress"]) / MIB


def measure() -> list[Result]:
    results = []
    for (suite, package), (all_gpus, gfx10) in BOUNDS.items():
        sizes, name = sizes_of(suite, package), f"{suite} {package}"
        results += [
            Result(f"{name}, all GPUs", sizes.all_gpus, "bound", all_gpus, "MiB", 1),
            Result(f"{name}, gfx10", sizes.gfx10, "bound", gfx10, "MiB", 1),
        ]
    stack = stack_sizes("sid")
    return [
        *results,
        Result("sid's stack, all GPUs", stack.all_gpus, "today", stack.today, "MiB", 0.45),
        Result("sid's stack, gfx10", stack.gfx10, "today", stack.today, "MiB", 1 / 12),
        Result("sid's stack, gfx11", stack.gfx11, "today", stack.today, "MiB", 1 / 7),
        _slimmed(),
    ]


def _slimmed() -> Result:
    with real.scratch() as directory:
        run([DEBGEN, "slim", rocsparse(), "--group", "gfx10", "-o", directory / "output"])
        size = (directory / "output").stat().st_size / MIB
    ideal = ideal_size(rocsparse(), ["gfx1010", "gfx1030"]) / MIB
    return Result("slim librocsparse, size", size, "host and kept code", ideal, "MiB", 1.01)


def chart(panels: Mapping[str, Mapping[str, float]]) -> str:
    """Side by side, each scaled to its own first bar. The background suits dark pages too."""
    width, label, longest, step, top = 440, 208, 140, 24, 68
    height = top + step * max(map(len, panels.values())) + 8
    title = "Installed size"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * len(panels)}" height="{height}"'
        ' role="img" font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-size="15" font-weight="bold">{title}</text>',
    ]
    for column, (heading, sizes) in enumerate(panels.items()):
        left, whole = column * width, max(sizes.values())
        parts.append(f'<text x="{left + label}" y="{top - 12}" fill="#59636e">{heading}</text>')
        for row, (name, size) in enumerate(sizes.items()):
            x, y, length = left + label, top + row * step, round(longest * size / whole)
            colour = "#2f6fbd" if name.startswith("packs") else "#8c959f"
            parts += [
                f'<text x="{x - 8}" y="{y + 13}" text-anchor="end">{name}</text>',
                f'<rect x="{x}" y="{y}" width="{length}" height="17" fill="{colour}"/>',
                f'<text x="{x + length + 6}" y="{y + 13}">{size:,.0f} MiB</text>',
            ]
    return "\n".join([*parts, "</svg>", ""])


def _print_table(heading: Iterable[str], rows: Mapping[str, Iterable[float]]) -> None:
    heading = list(heading)
    print(f"| MiB | {' | '.join(heading)} |\n|---|{'--:|' * len(heading)}")
    for name, sizes in rows.items():
        print(f"| {name} | {' | '.join(f'{size:,.0f}' for size in sizes)} |")
    print(flush=True)


def _choices(suite: str, package: str) -> dict[str, float]:
    sizes = sizes_of(suite, package)
    return {
        "today": sizes.today,
        "--offload-compress, forecast": compressed_forecast(suite, package),
        "packs, all GPUs": sizes.all_gpus,
        "packs, gfx10": sizes.gfx10,
    }


def main() -> None:
    choices = {key: _choices(*key) for key in BOUNDS}
    rows = {f"{suite} `{package}`": row.values() for (suite, package), row in choices.items()}
    _print_table(next(iter(choices.values())), rows)
    panels = {heading: choices[key] for heading, key in CHARTED.items()}
    (ROOT / "docs/sizes.svg").write_text(chart(panels))

    stack = {}
    for suite, packages in real.STACK.items():
        stack |= {f"{suite} `{package}`": sizes_of(suite, package) for package in packages}
        stack[f"**{suite}, in all**"] = stack_sizes(suite)
    stack["{} `{}`".format(*real.TESTS_PACKAGE)] = sizes_of(*real.TESTS_PACKAGE)
    _print_table(COLUMNS.values(), {name: vars(sizes).values() for name, sizes in stack.items()})


if __name__ == "__main__":
    main()

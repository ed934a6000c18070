"""python -m benchmarks [AREA...]: print the table of docs/benchmarks.md."""

import importlib
import sys

from .harness import Result

AREAS = (
    "startup", "tensile", "check", "slim", "setup", "convert",
    "sizes", "build",
)  # fmt: skip


def row(result: Result) -> str:
    limit = ""
    if result.limit is not None:
        limit = f"{result.limit:.3g}" + (", **missed**" if result.ratio > result.limit else "")
    return (
        f"| {result.name} | {result.ours:.4g} {result.unit} | {result.peer}: {result.theirs:.4g} "
        f"| {result.ratio:.3f} | {limit} |"
    )


def main() -> None:
    print("| What | debgen | Peer | Ratio | At most |\n|---|--:|---|--:|--:|")
    for area in sys.argv[1:] or AREAS:
        for result in importlib.import_module(f"benchmarks.{area}").measure():
            print(row(result), flush=True)


main()

"""Write the table of cards and their groups into docs/choosing.md: python3 -m tools.cards"""

from pathlib import Path

from debgen.gpus import archmap

PAGE = Path(__file__).resolve().parent.parent / "docs/choosing.md"
START = "<!-- This table is written by tools/cards.py. -->\n"
END = "<!-- End of the table. -->\n"


def table() -> str:
    """A row for each ISA of a group that the map knows a product or a chip of."""
    known = archmap.load()
    lines = ["| Cards | ISA | Group | Built by Debian in | Neighbour |", "|---|---|---|---|---|"]
    for group in known.default_groups:
        for isa in (known.isas[name] for name in group.isas):
            cards = ", ".join(isa.products or isa.codenames)
            suites = [suite.name for suite in known.suites.values() if isa.name in suite.targets]
            if cards and not isa.revision_of:
                cells = [cards, isa.name, group.name, ", ".join(suites), isa.near or ""]
                lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    return f"{before}{START}\n{table()}\n{END}{rest.partition(END)[2]}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

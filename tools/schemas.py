"""Write the JSON Schemas for editors from the manual's tables of keys: `python3 -m tools.schemas`.

They offer each key with its meaning, and flag unknown and missing ones. Values are for debgen
itself to judge.
"""

import json
import re
from pathlib import Path
from typing import Any

from debgen.gpus import archmap

ROOT = Path(__file__).resolve().parents[1]
Schema = dict[str, Any]


def _mapping(page: str, heading: str) -> Schema:
    """The schema of a mapping whose keys are in the first table below this heading."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    table = re.search(rf"^#+ {heading}\n(?s:.*?)^\|---.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    assert table, f"docs/{page} has no table below {heading}"
    properties, required = {}, []
    for row in table[1].splitlines():
        keys, _, meaning = row.strip("| ").partition(" | ")
        without_links = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", meaning)
        for key, star in re.findall(r"`([\w-]+)`(\*?)", keys):
            properties[key] = {"description": without_links}
            if star:
                required.append(key)
    return {
        "type": "object",
        "required": required,
        "additionalProperties": False,
        "properties": properties,
    }


def schemas() -> dict[str, Schema]:
    """Each schema, by the name of the file that it describes."""
    settings = _mapping("config.md", "Keys")
    settings["properties"]["groups"]["items"] = {"examples": list(archmap.load().groups)}
    gpu_map = _mapping("archmap.md", "Format")
    for key, heading in (("isas", "An ISA"), ("suites", "A suite")):
        gpu_map["properties"][key]["additionalProperties"] = _mapping("archmap.md", heading)
    header = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Generated from docs/ by: python3 -m tools.schemas",
    }
    return {"debgen": header | settings, "archmap": header | gpu_map}


def main() -> None:
    for name, schema in schemas().items():
        text = json.dumps(schema, indent=1) + "\n"
        (ROOT / f"schemas/{name}.schema.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

"""The manual's tables of keys, and so the JSON Schemas made from them, say what debgen reads."""

import json

import jsonschema
import pytest
import yaml

from debgen.base import yamlfile
from debgen.gpus import archmap
from debgen.source import config
from tests.support.cli import ROOT
from tools.schemas import schemas

SCHEMAS = schemas()
EXAMPLES = sorted(ROOT.glob("debian-examples/*/debian/debgen.yaml"))


def errors(name, text):
    document = yaml.load(text, yaml.BaseLoader)
    return [e.message for e in jsonschema.Draft7Validator(SCHEMAS[name]).iter_errors(document)]


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_shipped_schema_is_current(name):
    shipped = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
    assert shipped == SCHEMAS[name], "run: python3 -m tools.schemas"


def test_the_keys_are_those_that_debgen_reads(monkeypatch):
    asked, fields = [], yamlfile.Node.fields

    def spy(node, required, optional=()):
        asked.append((set(required), {*required, *optional} - set(config.REBUILD_KEYS)))
        return fields(node, required, optional)

    monkeypatch.setattr(yamlfile.Node, "fields", spy)
    archmap.load(ROOT / "archmap.yaml")
    config.parse(EXAMPLES[0].read_text())
    nested = (SCHEMAS["archmap"]["properties"][key] for key in ("isas", "suites"))
    for mapping in (*SCHEMAS.values(), *(entry["additionalProperties"] for entry in nested)):
        assert (set(mapping["required"]), set(mapping["properties"])) in asked


def test_the_shipped_files_are_valid_and_a_misspelt_key_is_not():
    gpu_map = (ROOT / "archmap.yaml").read_text()
    assert errors("archmap", gpu_map) == []
    assert errors("archmap", gpu_map.replace("  mach:", "  mcah:"))
    for path in EXAMPLES:
        assert errors("debgen", path.read_text()) == [], path
        assert errors("debgen", path.read_text().replace("groups:", "gruops:"))

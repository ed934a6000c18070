"""The JSON Schemas say what the loaders do."""

import json
import re

import jsonschema
import pytest
import yaml

from debgen.base import yamlfile
from debgen.base.errors import UserError
from debgen.gpus import archmap
from debgen.source import config
from tests.support.cli import ROOT
from tools import manpages

# Each has every key, and one "key: value" on each line.
DOCUMENTS = {
    "debgen": """\
format: 2
method: rebuild
upgrade-from: packs
compress: false
keep-debug: true
exclude: [usr/bin/a]
package: libfoo0
soname: libfoo.so.0
split-version: 1.0-2
groups: [gfx9, gfx10]
flags-variable: CMAKE_FLAGS
other-groups-flags: [-DTESTS=OFF]
hooks:
  configure: ./configure
  build: make
  install: make install
  fixup: rm a
fat-targets: [foo-test]
allow-partial: [usr/lib/*/a]
transitional: [gfx8]
archmap: debian/archmap.yaml
""",
    "archmap": """\
format: 1
groups:
  gfx10:
    family: RDNA 2
    isas: [gfx1030]
  whole:
    joins: [gfx10]
generics:
  gfx10-3-generic:
    mach: 0x53
    features: [xnack]
isas:
  gfx1030:
    kind: discrete
    family: RDNA 2
    mach: 0x36
    features: [xnack]
    generic: gfx10-3-generic
    override: gfx1030
    pci: [73bf]
    gc: [10.3.0]
    products: [RX 6800]
    codenames: [Navi 21]
    models: [V620]
    aliases: [Sienna Cichlid]
    integrated-pci: [73a0]
    integrated-models: [680M]
    cpus: [7840U]
    misreported: [gfx1037]
    revision-of: gfx1030
    environment: [A=1]
    cautions: [Mind this.]
too-old:
  codenames: [Cayman]
  pci: [6718]
suites:
  trixie:
    aliases: [stable]
    clang: 17
    hip: 5.7
    compiles: [gfx1030]
    loads: [gfx1030]
    targets: [gfx1030]
    stands-in-for: [noble]
    bundles: [plain]
    compressed-bundles: abort
    generic-gaps:
      gfx10-3-generic: [gfx1030]
    fallbacks:
      gfx1030: [gfx1030]
""",
}
SCALARS = (
    "", "1", '"1"', "2", "17", "-3", "7440", "0750", "15e7", "0x36", "0X3f", "0x100", "6.10",
    "10.3.0", "true", "no", "74AF", "73b", "two words", "é", "gfx10", "GFX10", "gfx1030", "GFX1030",
    "gfx10-3-generic", "Integrated", "XNACK", "compressed-2", "compressed-9", "libfoo.so.0", "A_B",
    "A=1", "1:2.0~a-1", "debian/a.yaml", "debian/../a", '"a\\nb"', '"a\\tb"', "{a: b}",
)  # fmt: skip


class EditorLoader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
    """YAML 1.2's core schema, as editors use it. PyYAML's own types are those of YAML 1.1."""

    def construct_scalar(self, node):
        if node.style:
            return node.value
        for pattern, convert in (
            (r"|~|null|Null|NULL", lambda text: None),
            (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
            (r"[-+]?[0-9]+", int),
            (r"0x[0-9a-fA-F]+|0o[0-7]+", lambda text: int(text, 0)),
            (r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", float),
        ):
            if re.fullmatch(pattern, node.value):
                return convert(node.value)
        return node.value


def schema(name):
    return json.loads((ROOT / f"schemas/{name}.schema.json").read_text())


VALIDATORS = {name: jsonschema.Draft7Validator(schema(name)) for name in DOCUMENTS}


def schema_errors(name, text):
    return [error.message for error in VALIDATORS[name].iter_errors(yaml.load(text, EditorLoader))]


@pytest.fixture
def loader_error(tmp_path):
    def error(name, text):
        (tmp_path / "file").write_text(text)
        try:
            config.parse(text) if name == "debgen" else archmap.load(tmp_path / "file")
        except UserError as refusal:
            return refusal.cause
        return None

    return error


def records(value):
    """The schemas below `value` that describe a mapping with fixed keys."""
    if isinstance(value, dict):
        if value.get("additionalProperties") is False:
            yield value
        for child in value.values():
            yield from records(child)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_keys_are_the_loader_s(name, loader_error, monkeypatch):
    asked, fields = set(), yamlfile.Node.fields

    def spy(node, required, optional=()):
        asked.add((frozenset(required), frozenset({*required, *optional})))
        return fields(node, required, optional)

    monkeypatch.setattr(yamlfile.Node, "fields", spy)
    assert loader_error(name, DOCUMENTS[name]) is None
    described = list(records(schema(name)))
    assert asked == {
        (frozenset(record.get("required", ())), frozenset(record["properties"]))
        for record in described
    }
    untried = {key for _, keys in asked for key in keys if f"{key}:" not in DOCUMENTS[name]}
    assert untried <= {"targets-variable", "packages"}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_every_key_is_explained(name):
    page = (manpages.DOCS / manpages.FORMATS[f"{name}.yaml"][0]).read_text()
    jsonschema.Draft7Validator.check_schema(schema(name))
    for record in records(schema(name)):
        for key, value in record["properties"].items():
            assert value.get("description"), key
            assert f"`{key}`" in page


def test_editors_offer_the_map_s_groups():
    assert schema("debgen")["definitions"]["group"]["examples"] == list(archmap.load().groups)


def variations(document):
    """(what changed, text): each entry left out, renamed, and with other values."""
    for line in re.finditer(r"^( *)([\w-]+):", document, re.M):
        indent, key = line.groups()
        value = re.match(rf".*\n(?:{indent} .*\n)*", document[line.end() :])[0]
        before, after = document[: line.start()], document[line.end() + len(value) :]
        yield f"no {key}", before + after
        for other in ("other", "common", key.upper(), "gfx1100", "targets-variable"):
            yield f"{key} as {other}", f"{before}{indent}{other}:{value}{after}"
        values = [f"[{s}]" for s in SCALARS] if value.startswith(" [") else SCALARS
        for new in (*values, "", "a", "[a]", "[[a]]", "{}"):
            yield f"{key}: {new}", f"{before}{indent}{key}: {new}\n{after}"


def schema_cannot_tell(change, error):
    """A schema sees neither which names are defined, nor how a number was spelt."""
    reference = r'unknown (ISA|generic target) "(?i:gfx[0-9]+(-3-generic)?)"|unknown group'
    number = r"(mach|pci|clang|hip|package|split-version): \[?[0-9][0-9a-fx.]*\]?$"
    return re.match(reference, error) or re.search(number, change)


@pytest.mark.parametrize("every", [7, pytest.param(1, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_verdicts_agree(name, every, loader_error):
    verdicts, differences = set(), []
    for change, text in list(variations(DOCUMENTS[name]))[::every]:
        error, complaints = loader_error(name, text), schema_errors(name, text)
        verdicts.add(error is None)
        if complaints and not error:
            differences.append(f"{change}: only the schema refuses: {complaints}")
        if error and not complaints and not schema_cannot_tell(change, error):
            differences.append(f"{change}: only the loader refuses: {error}")
    assert differences == []
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("debgen", "soname: libfoo.so.0", "targets-variable: ARCH"),
        ("archmap", "family: RDNA 2", "joins: [gfx10]"),
        ("archmap", "0x36", "0x100"),
        ("archmap", "clang: 17", "clang: 17.1"),
    ],
)
def test_both_refuse(name, old, new, loader_error):
    text = DOCUMENTS[name].replace(old, new, 1)
    assert loader_error(name, text)
    assert schema_errors(name, text)


def test_the_shipped_files_are_valid():
    assert schema_errors("archmap", (ROOT / "archmap.yaml").read_text()) == []
    examples = list(ROOT.glob("debian-examples/*/debian/debgen.yaml"))
    assert examples
    for path in examples:
        assert schema_errors("debgen", path.read_text()) == [], path

"""The shape of the code: imports point down the layers, and never go round in a circle."""

import ast
import graphlib
from importlib.util import resolve_name

import pytest

from tests.support.cli import ROOT

# From the top down.
LAYERS = ("cli", "check", "source", "repository", "machine", "packs", "gpus", "formats", "base")


def imported_names(source, package):
    """Every dotted name that is imported, also inside functions and for type checking."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def import_graph(root):
    """For each module of root/debgen, the modules that it imports: debgen's, and libraries."""
    names = {}
    for path in sorted((root / "debgen").rglob("*.py")):
        module = ".".join(path.relative_to(root).with_suffix("").parts)
        package = module.rpartition(".")[0]
        names[module.removesuffix(".__init__")] = list(imported_names(path.read_text(), package))

    def module_of(name):
        while name not in names and "." in name:
            name = name.rpartition(".")[0]
        return name

    return {module: set(map(module_of, imported)) - {module} for module, imported in names.items()}


def layer(module):
    """Its place in LAYERS, or None for a library or debgen itself."""
    top, *rest = module.split(".")
    return LAYERS.index(rest[0]) if top == "debgen" and rest and rest[0] in LAYERS else None


def upward_imports(graph):
    return [
        (module, other)
        for module, imported in graph.items()
        for other in sorted(imported)
        if None not in (layer(module), layer(other)) and layer(other) < layer(module)
    ]


def circle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


@pytest.fixture(scope="module")
def graph():
    return import_graph(ROOT)


def test_every_module_is_in_a_layer(graph):
    assert {module for module in graph if layer(module) is None} == {"debgen", "debgen.__main__"}


def test_imports_point_down(graph):
    assert upward_imports(graph) == []


def test_no_imports_go_round_in_a_circle(graph):
    assert circle(graph) == []


def test_an_upward_import_and_a_circle_are_noticed(tmp_path):
    sources = {
        "base/a.py": "def f():\n from debgen.gpus import b",
        "gpus/b.py": "from .c import thing",
        "gpus/c.py": "import debgen.base.a",
    }
    for name, source in sources.items():
        (tmp_path / "debgen" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "debgen" / name).write_text(source)
    graph = import_graph(tmp_path)
    assert upward_imports(graph) == [("debgen.base.a", "debgen.gpus.b")]
    assert set(circle(graph)) == {"debgen.base.a", "debgen.gpus.b", "debgen.gpus.c"}


@pytest.mark.parametrize(
    ("library", "users"),
    [("yaml", {"debgen.base.yamlfile"}), ("tests", set()), ("tools", set()), ("benchmarks", set())],
)
def test_a_library_is_imported_only_where_it_belongs(graph, library, users):
    assert {module for module, imported in graph.items() if library in imported} == users

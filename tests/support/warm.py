"""Work that every forked debgen would repeat, done once in the test process."""

import functools
import importlib
import os
import pkgutil
import tempfile
from pathlib import Path

import jinja2

import debgen
from debgen.base import resources
from debgen.gpus import archmap
from debgen.source import templates
from debgen.source.tree import Tree


class _Compiled(jinja2.BytecodeCache):
    """A template's text is part of its key, so an override is never taken for debgen's own."""

    def __init__(self):
        self._codes = {}

    def load_bytecode(self, bucket):
        bucket.code = self._codes.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        self._codes[bucket.key, bucket.checksum] = bucket.code


@functools.cache
def warm_up():
    for module in pkgutil.walk_packages(debgen.__path__, "debgen."):
        if not module.name.endswith(".__main__"):
            importlib.import_module(module.name)
    archmap.load()

    templates.SandboxedEnvironment = functools.partial(
        templates.SandboxedEnvironment, bytecode_cache=_Compiled()
    )
    with tempfile.TemporaryDirectory() as empty:
        environment = templates.environment(Tree(Path(empty)))
        for entry in os.scandir(resources.TEMPLATES):
            if entry.is_file():
                environment.get_template(entry.name)

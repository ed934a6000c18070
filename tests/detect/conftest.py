import os
import re

import pytest

from debgen.gpus import archmap as archmap_module


@pytest.fixture(scope="session")
def archmap():
    return archmap_module.load()


@pytest.fixture(autouse=True)
def no_gpu_settings(monkeypatch):
    """The developer's own GPU settings must not reach the commands under test."""
    for name in list(os.environ):
        if re.match(r"HSA_|ROC_|GPU_DEVICE_ORDINAL|\w+_VISIBLE_DEVICES|APT_CONFIG", name):
            monkeypatch.delenv(name)

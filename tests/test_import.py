import subprocess
import sys

import pytest

import grammarx as gx


@pytest.mark.parametrize(
    "code",
    [
        "import grammarx",
        "import grammarx.cli",
        "import grammarx as gx; gx.compile(gx.Regex('a+'), gx.Vocabulary([b'a', None], [1]))",
    ],
)
def test_neither_torch_nor_transformers_is_loaded(code):
    report = "import sys; print(sorted({'torch', 'transformers'} & sys.modules.keys()))"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; {report}"], text=True)
    assert loaded.strip() == "[]"


def test_every_exported_name_exists():
    assert [name for name in gx.__all__ if not hasattr(gx, name)] == []

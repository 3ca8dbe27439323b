"""Run tests with each dependency at the lowest version that pyproject.toml allows.

    python tests/lowest.py [--torch] [PYTEST ARGUMENTS]

Those versions are installed in build/lowest, which goes before the development environment on the
path. torch is left out unless asked for, since its usual builds are several gigabytes.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Older pydantic refuses that fraction with an OverflowError, which the test does not expect.
SELECTION = ["-m", "not model", "-k", "not 99e308"]
# The tests that reach each dependency, and need no large model.
TESTS = [
    "tests/decoding/test_architectures.py",
    "tests/decoding/test_many_callers.py",
    "tests/decoding/test_media.py",
    "tests/decoding/test_stepper.py",
    "tests/decoding/test_streams.py",
    "tests/cli/test_check_and_sample.py",
    "tests/cli/test_inputs_and_results.py",
    "tests/constraints/tools/test_tools.py",
    "tests/constraints/json_schema/test_python_types.py",
    "tests/constraints/lark/test_lark.py",
    "tests/constraints/regex/test_unicode_sets.py",
    "tests/chat/test_template.py",
    "tests/serving/test_server.py",
]


def pins(with_torch):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ranges = chain(project["dependencies"], *project["optional-dependencies"].values())
    return [one.replace(">=", "==") for one in ranges if with_torch or not one.startswith("torch>")]


def main(arguments):
    with_torch = "--torch" in arguments
    wanted, site = pins(with_torch), ROOT / "build" / "lowest"
    record = site / "pins.txt"
    if not record.exists() or record.read_text().split() != wanted:
        shutil.rmtree(site, ignore_errors=True)
        options = ["--quiet", "--no-compile", "--no-warn-conflicts", "--only-binary", ":all:"]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *options, "--target", site, *wanted],
            check=True,
        )
        record.write_text("\n".join(wanted))
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    selection = [one for one in arguments if one != "--torch"] or [*SELECTION, *TESTS]
    command = [sys.executable, "-m", "pytest", *selection]
    # Newer versions in the development environment register plugins that older ones lack.
    variables = os.environ | {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=ROOT, env=variables).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

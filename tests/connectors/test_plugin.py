"""The pytest plugin, and the example in docs/reference/testing.md."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from blastwall.testing import CHECKS

ROOT = Path(__file__).parents[2]


@pytest.mark.server
def test_loading_the_plugin_imports_no_part_of_blastwall():
    [plugin] = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][
        "pytest11"
    ].values()
    program = f"import sys, {plugin}; print(*sorted(name for name in sys.modules if 'blastwall.' in name))"
    loaded = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert loaded.stdout.split() == ["blastwall.testing", "blastwall.testing.plugin"]


def test_the_manuals_example_passes(make_blastwall):
    example = {"__name__": __name__}
    exec(
        "".join(
            re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/testing.md").read_text(), re.DOTALL)
        ),
        example,
    )
    rig = example["rig"].__wrapped__(make_blastwall)
    example["test_ben_may_not_pin"](rig)
    for check in CHECKS:
        example["test_pin_note_conforms"](rig, check)
    assert "Edited" in example["notes"].values()

"""The small client stands alone."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LOADED = """
import sys
before = set(sys.modules)
from blastwall_client import AsyncClient, Client, replies
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - set(sys.stdlib_module_names))
"""


@pytest.mark.server
def test_the_client_imports_only_httpx_pydantic_and_what_they_need():
    loaded = set(subprocess.check_output([sys.executable, "-c", LOADED], text=True).split())
    theirs = {"annotated_types", "anyio", "idna", "pydantic_core", "typing_extensions", "typing_inspection"}
    optional = {
        "brotli",
        "click",
        "pygments",
        "rich",
        "zstandard",
        "backports",
    }  # httpx uses any that it finds.
    own = {name for name in loaded - theirs - optional if not name.startswith("_")}
    assert own == {"blastwall_client", "httpx2", "pydantic"}


def test_the_servers_wheel_has_all_that_the_small_one_has():
    server, client = (
        tomllib.loads((ROOT / f / "pyproject.toml").read_text())["project"] for f in (".", "client")
    )
    assert server["version"] == client["version"]
    assert client["requires-python"] in server["requires-python"].split(",")
    assert set(client["dependencies"]) <= set(server["dependencies"])
    for extra, needs in client["optional-dependencies"].items():
        assert set(needs) <= {*server["dependencies"], *server["optional-dependencies"].get(extra, [])}

"""Fixtures for pytest, which loads this module in every project. So it imports Blastwall only on use."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from blastwall.testing import Endpoints, Rig
    from blastwall.tools import Toolkit


@pytest.fixture(scope="session")
def blastwall_servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator["Endpoints"]:
    """Real PostgreSQL and Temporal, in a scratch folder, for the whole session."""
    from blastwall.local_stack import LocalStack

    with LocalStack(tmp_path_factory.mktemp("blastwall_servers")) as endpoints:
        yield endpoints


@pytest.fixture(scope="module")
def make_blastwall(
    blastwall_servers: "Endpoints", tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., "Rig"]]:
    """`make_blastwall(*toolkits, policy=TEXT, config=TEXT)` gives a Rig that runs until the module ends."""
    from blastwall.testing.rig import Rig
    from blastwall_client.places import CONFIG_FILE

    def make(*toolkits: "Toolkit", policy: str, config: str = "") -> Rig:
        folder = tmp_path_factory.mktemp("blastwall_project")
        (folder / CONFIG_FILE).write_text(config, encoding="utf-8")
        (folder / "policy.csv").write_text(policy, encoding="utf-8")
        return cleanup.enter_context(Rig(folder, blastwall_servers, *toolkits))

    with ExitStack() as cleanup:
        yield make

"""A scripted model server in a process of its own, so that it takes nobody's interpreter time."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from blastwall.testing import ScriptedModel

Script = Callable[[ScriptedModel], None]


@contextmanager
def model_server(script: Script) -> Iterator[str]:
    """Yields its base URL. `script` must be picklable."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(script, theirs), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()


def _serve(script: Script, pipe: Connection) -> None:
    with ScriptedModel() as model:
        script(model)
        pipe.send(model.base_url)
        pipe.recv()

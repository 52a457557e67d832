"""Starting a long-running process. Its servers come before the heavy imports, and start meanwhile."""

import gc
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from blastwall.infra.settings import Settings
from blastwall.local_stack import Endpoints, LocalStack
from blastwall_client.errors import InvalidInput

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def stoppable() -> Iterator[None]:
    """Every stop signal acts as Ctrl-C, so that what has been started is stopped on the way out."""
    for number in STOP_SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


@contextmanager
def for_life() -> Iterator[None]:
    """For imports. What they make is never garbage, so the collector need not search it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        collect_garbage_rarely()
        gc.enable()


@contextmanager
def own_servers(
    settings: Settings, *, temporal_ui: bool = False
) -> Iterator[tuple[LocalStack | None, Callable[[], Endpoints | None]]]:
    """Those that the config does not name, and a function that waits until they are ready."""
    own = {"postgres": not settings.database_url, "temporal": not settings.temporal_address}
    if temporal_ui and not own["temporal"]:
        raise InvalidInput(
            f"--temporal-ui is for the Temporal that `up` starts itself, and this project uses the one at "
            f"{settings.temporal_address}; open that server's own web interface"
        )
    if not any(own.values()):
        yield None, lambda: None
        return
    stack = LocalStack(settings.state_folder, temporal_ui=temporal_ui, **own)
    with ExitStack() as cleanup, ThreadPoolExecutor(1) as thread:
        if any(settings.state_folder.glob("*/ports.json")):
            yield stack, thread.submit(cleanup.enter_context, stack).result
        else:  # A first start may download, which a mistake in the project should not wait for, nor Ctrl-C.
            yield stack, lambda: cleanup.enter_context(stack)


def collect_garbage_rarely() -> None:
    """With hundreds of open runs, Python's default spends a fifth of the time on it."""
    gc.freeze()
    gc.set_threshold(20_000)

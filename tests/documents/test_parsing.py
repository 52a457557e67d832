"""Files are parsed in another process, and one that breaks it harms nothing else."""

import asyncio
import ctypes
import gzip
import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from blastwall.documents.files import Unreadable, read_document
from blastwall.documents.parsing.pool import ParserPool
from blastwall.documents.settings import ParsingSettings
from tests.documents.samples import pdf
from tests.world import eventually

pytestmark = pytest.mark.server  # They start child processes.

# Under a megabyte, within every limit of size, whose tree of elements takes gigabytes.
GREEDY_PAGE = gzip.compress(b"<html><body>" + b"<p a b c d>" * 8_000_000, 1)


def pool(**limits):
    return ParserPool(ParsingSettings(**limits))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_a_child_is_reused_after_a_refusal_and_replaced_if_it_died_while_idle():
    parsers = pool()
    child = await parsers.run(os.getpid)
    assert child != os.getpid()
    with pytest.raises(Unreadable, match="it is empty") as refusal:
        await parsers.run(partial(read_document, "a.txt", b""))
    await parsers.run(partial(os.write, 1, b"what a library prints"))
    await parsers.run(partial(signal.raise_signal, signal.SIGTERM))
    assert (refusal.value.code, await parsers.run(os.getpid)) == ("empty", child)
    os.kill(child, signal.SIGKILL)
    eventually(lambda: is_gone(child))
    assert await parsers.run(os.getpid) != child


@pytest.mark.parametrize(
    ("job", "limits", "code", "message"),
    [
        (partial(ctypes.string_at, 0), {}, "crashed", r"crashed \(Segmentation fault"),
        (partial(os._exit, 3), {}, "crashed", "exit status 3"),
        (partial(int, "the file's text"), {}, "crashed", r"crashed \(ValueError\)"),
        (partial(bytearray, 10**10), {"megabytes": 250}, "too_large", "limit of 250 MB of memory"),
        (partial(time.sleep, 600), {"timeout": 0.2}, "too_slow", "limit of 0.2 s"),
    ],
)
async def test_a_job_that_breaks_its_process_fails_with_the_cause(job, limits, code, message, logs):
    child = await pool().run(os.getpid)
    with pytest.raises(Unreadable, match=message) as failure:
        await pool(**limits).run(job)
    assert failure.value.code == code
    assert "the file's text" not in str(logs)
    eventually(lambda: is_gone(child))


async def test_a_slow_job_holds_up_no_other_and_cancelling_it_kills_its_process():
    parsers = pool()
    child = await parsers.run(os.getpid)
    slow = asyncio.create_task(parsers.run(partial(time.sleep, 600)))
    await asyncio.sleep(0)
    assert await parsers.run(os.getpid) != child
    slow.cancel()
    await asyncio.wait([slow])
    eventually(lambda: is_gone(child))


def test_a_file_past_the_limit_of_memory_fails_alone_in_an_ingest_and_as_an_upload(make_world, tmp_path):
    world = make_world("[knowledge]\nembeddings = false\nparsing = { megabytes = 250 }\n")
    files = {"a.pdf": pdf("Before"), "b.html.gz": GREEDY_PAGE, "c.txt": b"After"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    run = world.ended(world.oda.ingest({name: tmp_path / name for name in files}))
    assert run.value == {"added": 2, "failed": 1}
    upload = world.ana.upload("thread", "b.html.gz", GREEDY_PAGE)
    assert (upload.outcome, upload.cause.code) == ("failed", "too_large")
    assert "raise knowledge.parsing.megabytes" in upload.cause.message
    assert world.ana.upload("thread", "c.txt", b"Fine").outcome == "added"


SCRIPT = """
import asyncio, functools, os
from blastwall.documents.parsing.jobs import parse_document
from blastwall.documents.parsing.pool import ParserPool
from blastwall.documents.settings import ParsingSettings

print("began")
parsers = ParserPool(ParsingSettings())
open("csv.py", "w").write("raise SystemExit")
print(asyncio.run(parsers.run(functools.partial(parse_document, "a.csv", b"x,y", None))).reading.text)
print(asyncio.run(parsers.run(os.getpid)), flush=True)
os.kill(os.getpid(), 9)
"""


def test_a_script_with_no_main_guard_runs_once_and_leaves_no_child_even_if_killed(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    *lines, child = done.stdout.splitlines()
    assert lines == ["began", "x | y"], done.stderr
    eventually(lambda: is_gone(int(child)))

"""The README's examples, for the tests that run them."""

import re
import shlex
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README.read_text(), re.MULTILINE | re.DOTALL)


def commands():
    """Each command's arguments by its program, without the `uv run` before it."""
    lines = "".join(blocks("sh")).splitlines()
    found = [shlex.split(line.removeprefix("uv run "), comments=True) for line in lines]
    by_program = {program: arguments for program, *arguments in found}
    assert len(by_program) == len(found)
    return by_program

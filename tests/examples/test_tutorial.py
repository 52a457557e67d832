"""The tutorial, taken from its page and followed in an empty folder with the real command."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from blastwall.local_stack.databases import create_database

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "support_desk"
# Each block, with the name of its file if the sentence before it ends in one.
BLOCKS = re.findall(
    r"(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```",
    (ROOT / "docs" / "tutorial.md").read_text(),
    re.MULTILINE | re.DOTALL,
)
INSTALL = "uv sync && source .venv/bin/activate\n"
QUERIES = [
    "SELECT status FROM customers WHERE id = 2",
    "SELECT status FROM tickets WHERE id = 2",
    "SELECT cents FROM refunds",
    "SELECT recipient FROM mails",
]


class Reader:
    """Somebody at a terminal who answers yes. Their folder and variables last from block to block."""

    def __init__(self, home, environment, cleanup):
        self.folder, self.environment, self.cleanup, self.seen = ROOT, environment, cleanup, ""
        self.saved = home / "environment"
        self.keyboard, self.terminal = os.openpty()
        cleanup.callback(os.close, self.keyboard)
        cleanup.callback(os.close, self.terminal)
        os.write(self.keyboard, b"y\n" * 10)

    def run(self, commands):
        commands = re.sub(r"\bRUN\b", lambda _: re.search(r"run_\w+", self.seen)[0], commands)
        done = subprocess.run(
            ["bash", "-ec", f"{commands}env -0 > {self.saved}"],
            cwd=self.folder,
            env=self.environment,
            stdin=self.terminal,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, commands + done.stdout
        self.environment = dict(each.split("=", 1) for each in self.saved.read_text().split("\0") if each)
        self.folder, self.seen = Path(self.environment["PWD"]), done.stdout

    def start(self, command):
        server = subprocess.Popen(
            [*command.split(), "--port", "0"], cwd=self.folder, env=self.environment, stdout=subprocess.PIPE
        )
        self.cleanup.enter_context(server)
        self.cleanup.callback(server.send_signal, signal.SIGINT)
        assert b"Blastwall is ready" in server.stdout.readline()

    def company(self):
        """Globex's status and ticket, and all refunds and mails."""
        with closing(sqlite3.connect(self.folder / "company.db")) as db:
            return [row[0] for query in QUERIES for row in db.execute(query)]


def is_shown(expected, output):
    """The page's lines stand in the output in their order, where … is any text."""
    lines = (".*".join(map(re.escape, line.split("…"))) for line in expected.splitlines())
    return re.search("(?s:.*?)".join(lines), output)


def test_the_tutorial_writes_the_examples_files():
    files = {name for name, language, _ in BLOCKS if language not in ("sh", "text")}
    assert files == {"company.py", "blastwall.toml", "policy.csv", "agent.py"}
    for file in files:
        written = "".join(text for name, _, text in BLOCKS if name == file)
        assert written.split() == (EXAMPLE / file).read_text().split()


def test_the_tutorial_leads_to_an_approval_an_undo_and_an_audit(servers, tmp_path):
    environment = {
        "HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",  # In place of INSTALL.
        "BLASTWALL_DATABASE_URL": create_database(servers.database_url, "tutorial"),
        "BLASTWALL_TEMPORAL_ADDRESS": servers.temporal_address,
    }
    states = []
    with ExitStack() as cleanup:
        reader = Reader(tmp_path, environment, cleanup)
        for file, language, text in BLOCKS:
            if language == "text":
                assert is_shown(text, reader.seen), reader.seen
            elif language != "sh":
                with (reader.folder / file).open("a") as written:
                    written.write(text)
            elif text == "blastwall up\n":
                reader.start(text)
            else:
                reader.run(text.removeprefix(INSTALL))
                # An approved write is sent just after the command ends, so the agent's next turn is judged.
                if "agent.py" in text or "blastwall undo" in text:
                    states.append(reader.company())

    assert states == [
        ["at_risk", "open"],
        ["at_risk", "closed", 24000, "buying@globex.example"],
        ["active", "closed", 24000, "buying@globex.example"],
    ]

"""The support desk, as its files stand, judged by the sample company's database."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests import readme

RUN = "examples/support_desk/run.py"


@pytest.mark.server
def test_refunds_climb_the_ladder_and_the_customer_hears_the_truth(tmp_path, monkeypatch):
    monkeypatch.delenv("MODEL", raising=False)
    folder, (keyboard, terminal) = tmp_path / "desk", os.openpty()
    # Ticket 1: ana twice. Ticket 2: lee rejects, and ana lets the mail go. Ticket 3: lee, fay and ana.
    os.write(keyboard, b"y\ny\nn\ny\ny\ny\ny\n")
    command = [sys.executable, RUN, *readme.commands()[RUN], "--keep", folder]
    said = subprocess.check_output(command, cwd=readme.README.parent, stdin=terminal, text=True)
    os.close(keyboard)
    os.close(terminal)

    with closing(sqlite3.connect(folder / "company.db")) as db:
        assert db.execute("SELECT order_id, cents FROM refunds").fetchall() == [(1001, 3000), (1003, 90000)]
        assert db.execute("SELECT status FROM tickets").fetchall() == [("closed",), ("open",), ("closed",)]
        assert db.execute("SELECT DISTINCT status FROM customers").fetchall() == [("at_risk",)]
        mails = dict(db.execute("SELECT recipient, body FROM mails"))
    assert mails["buying@globex.example"].startswith("We have not refunded")
    assert mails["office@initech.example"] == "We have refunded 900 on order 1003."
    assert "refund order/1001: applied, approved by ana\n" in said
    assert "refund order/1003: applied, approved by lee and fay\n" in said

"""A real PgBouncer in front of one database."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import make_url

from blastwall.local_stack import free_port
from tests.world import eventually

PGBOUNCER = shutil.which("pgbouncer")
CONFIG = """
[databases]
{url.database} = host={url.host} port={url.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {folder}/users.txt
"""


@contextmanager
def pooled(database_url, **settings):
    """The database's URL through the pooler, which has its defaults except for `settings`."""
    url, port = make_url(database_url), free_port()
    if os.geteuid() == 0:
        settings["user"] = "nobody"  # It refuses to run as root.
    with TemporaryDirectory() as folder:
        Path(folder, "users.txt").write_text(f'"{url.username}" "{url.password}"\n')
        lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
        config = Path(folder, "pgbouncer.ini")
        config.write_text(CONFIG.format(url=url, port=port, folder=folder) + lines)
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        with subprocess.Popen([PGBOUNCER, config]) as server:
            try:
                eventually(lambda: server.poll() is not None or _listens(port))
                assert server.poll() is None, "PgBouncer did not start"
                yield url.set(port=port).render_as_string(hide_password=False)
            finally:
                server.kill()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0

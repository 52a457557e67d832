"""A real Gitea of the test's own, with sample users, and a browser's way through its sign-in."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import lxml.html
import pytest

from blastwall.local_stack.accounts import stand_in_for_root
from blastwall.local_stack.ports import free_port

PASSWORD = "a-sample-password"
_CONFIG = """\
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$50
[oauth2]
JWT_SIGNING_ALGORITHM = ES256
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, url):
        self.url = url
        self._http = httpx.Client(base_url=url, timeout=90, verify=False, trust_env=False)

    def get(self, path):
        return self._http.get(path).raise_for_status()

    def api(self, method, path, /, by="root", **body):
        answer = self._http.request(method, f"/api/v1{path}", json=body or None, auth=(by, PASSWORD))
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def add_user(self, name):
        email = f"{name}@example.com"
        self.api(
            "POST", "/admin/users", username=name, email=email, password=PASSWORD, must_change_password=False
        )

    def consent(self, address, user):
        """Sign in there and grant access, if asked. Gives where the browser is sent back to."""
        with httpx.Client(base_url=self.url, timeout=90, verify=False, trust_env=False) as browser:
            _submit(browser, browser.get("/user/login"), "/user/login", user_name=user, password=PASSWORD)
            answer = browser.get(address)
            if not answer.is_redirect:
                answer = _submit(browser, answer, "/login/oauth/grant", granted="true")
        return answer.headers["location"]


def _submit(browser, page, action, **typed):
    (form,) = lxml.html.fromstring(page.text).xpath("//form[contains(@action, $to)]", to=action)
    return browser.post(action, data=dict(form.form_values()) | typed)


@contextmanager
def running_gitea(folder):
    if (program := shutil.which("gitea")) is None:
        pytest.skip("needs gitea, as from conda-forge")
    program, port = os.path.realpath(program), free_port()
    (folder / "app.ini").write_text(_CONFIG.format(folder=folder, port=port))
    command = [program, "--config", str(folder / "app.ini")]
    if account := stand_in_for_root():  # Gitea refuses to run as root.
        account.take_over(folder)
        command = account.wrap(command)
    # The package brings its own git.
    env = {"HOME": str(folder), "PATH": f"{Path(program).parent}:{os.environ['PATH']}"}
    gitea = Gitea(f"http://127.0.0.1:{port}")
    with (
        (folder / "output").open("w") as log,
        subprocess.Popen([*command, "web"], env=env, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            while not _answers(gitea):
                assert process.poll() is None, (folder / "output").read_text()
                time.sleep(0.1)
            admin = ["--admin", "--username", "root", "--email", "root@example.com", "--password", PASSWORD]
            admin = [*command, "admin", "user", "create", *admin, "--must-change-password=false"]
            subprocess.run(admin, env=env, cwd=folder, stdout=log, stderr=log, check=True)
            yield gitea
        finally:
            process.kill()


def _answers(gitea):
    with suppress(httpx.HTTPError):
        return gitea.get("/api/healthz")
    return False

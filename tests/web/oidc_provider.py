"""npm's oidc-provider, as a process."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

FOLDER = Path(__file__).parent / "provider"
NOT_INSTALLED = "it needs Node.js, and `npm install` in tests/web/provider"


class Provider:
    def __init__(self, process):
        self.process, self.url = process, process.stdout.readline().strip()
        self._http = httpx.Client(base_url=self.url, timeout=90, verify=False, trust_env=False)

    def set(self, **state):
        self._http.put("/state", json=state).raise_for_status()

    def consent(self, address, account):
        """Log in there, or with no account refuse. Gives where the browser is sent back to."""
        self._http.cookies.clear()
        form = self._http.get(address).headers["location"]
        resume = self._http.post(form, json={"account": account}).headers["location"]
        return self._http.get(resume).headers["location"]

    def owner_of(self, token):
        return self._http.get("/me", headers={"Authorization": f"Bearer {token}"}).json()["sub"]


@contextmanager
def running():
    """None where it is not installed."""
    if not (shutil.which("node") and (FOLDER / "node_modules").exists()):
        yield None
        return
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", FOLDER / "serve.js"], **pipes) as node:
        yield Provider(node)

"""npm's `server-everything` behind the gate, and a host on the TypeScript SDK before it."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth

from blastwall.cli import app
from blastwall.testing import Rig

NPM = Path(__file__).parent / "npm"
SERVER = NPM / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
CONFIG = f"""
[connectors.all]
type = "mcp"
system = "samples"
command = ["node", {json.dumps(str(SERVER))}, "stdio"]
tools.get-tiny-image = {{ do = "read" }}
tools.get-resource-links = {{ do = "read" }}
tools.get-resource-reference = {{ do = "read" }}
tools.get-structured-content = {{ do = "read" }}
tools.echo = {{ do = "write", tier = 3, cap = 5, owner = "lee", on_misfire = "None.", target = "echo" }}
"""
POLICY = """\
p, ana, use, *, *, true, allow
p, lee, approve, *, *, true, allow
m, ben, get-tiny-image, face, true
m, ben, *, humidity, true
"""


@pytest.mark.skipif(
    not (shutil.which("node") and SERVER.exists()),
    reason="it needs Node.js, and `npm install` in tests/mcp/npm",
)
async def test_every_kind_of_content_passes_the_gate_and_an_older_host_gets_a_task(servers, accepted):
    with Rig(accepted, servers) as rig:

        async def call(user, tool, **args):
            async with Client(f"{rig.url}/mcp", auth=BearerAuth(rig.token(user, for_agent=True))) as client:
                return await client.call_tool(tool, args)

        _, image, _ = (await call("ana", "get-tiny-image")).content
        assert (image.mime_type, base64.b64decode(image.data)[1:4]) == ("image/png", b"PNG")
        _, *links = (await call("ana", "get-resource-links", count=2)).content
        assert [(link.type, link.uri[:7]) for link in links] == [("resource_link", "demo://")] * 2
        for kind in ("Text", "Blob"):
            file = (await call("ana", "get-resource-reference", resourceType=kind)).content[1].resource
            assert file.text.startswith("Resource 1: This is a")

        masked = await call("ben", "get-tiny-image")
        assert ({part.type for part in masked.content}, "left_out" in masked.structured_content) == (
            {"text"},
            True,
        )
        weather = await call("ben", "get-structured-content", location="Chicago")
        assert weather.structured_content["result"]["humidity"] == "[masked]"

        variables = os.environ | {
            "BLASTWALL_URL": rig.url,
            "BLASTWALL_TOKEN": rig.token("ana", for_agent=True),
        }
        echo = json.dumps({"name": "echo", "arguments": {"message": "Hello"}})
        command = ["node", NPM / "host.js", echo, sys.executable, "-m", "blastwall", "mcp", "--run", "T-1"]
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as host:  # noqa: ASYNC220
            created = json.loads(host.stdout.readline())
            (action,) = rig.client("lee").actions(state="awaiting")
            rig.client("lee").approve(action)
            *_, last = map(json.loads, host.stdout)
        assert (created["type"], created["task"]["status"]) == ("taskCreated", "working")
        assert last["result"]["structuredContent"]["receipt"] == {"result": "Echo: Hello"}
        assert rig.client("ana").get(action.run).thread == "mcp:default:T-1"


@pytest.fixture
def accepted(tmp_path, monkeypatch):
    (tmp_path / "blastwall.toml").write_text(CONFIG)
    (tmp_path / "policy.csv").write_text(POLICY)
    monkeypatch.chdir(tmp_path)
    app(["mcp", "accept", "all", "--yes"], standalone_mode=False)
    return tmp_path

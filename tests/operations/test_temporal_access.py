"""TLS, client certificates and API keys, against a gateway that stands in for Temporal Cloud."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import grpc
import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from blastwall.infra.settings import load_settings
from blastwall.infra.temporal_access import connection_options
from blastwall.testing import Rig
from blastwall.wiring import connect_temporal
from blastwall_client.errors import ConfigError, Unavailable
from tests.receiver import Receiver, toolkit_for
from tests.world import POLICY

KEY = "the-api-key"
TRUST = 'ca_file = "ca.pem"\nserver_name = "temporal.test"\n'
IDENTITY = 'cert_file = "client.pem"\nkey_file = "client.key"\n'
WITH_KEY = 'api_key_env = "TEMPORAL_API_KEY"\n'


def issue(folder, stem, name, issuer=None):
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signer_name = issuer or (key, subject)
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(signer_name, subject, key.public_key(), 1 + len(stem), now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(signer, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / f"{stem}.pem").write_bytes(certificate.public_bytes(pem))
    (folder / f"{stem}.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return key, subject


class Gateway(grpc.GenericRpcHandler):
    """Passes calls with the key on to a real Temporal. As Temporal Cloud does, it refuses health checks."""

    def __init__(self, channel):
        self._channel = channel

    def service(self, details):
        headers = dict(details.invocation_metadata)

        def forward(request, context):
            if headers.get("authorization") != f"Bearer {KEY}":
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "no valid key")
            if "grpc.health" in details.method or headers.get("temporal-namespace") != "default":
                context.abort(grpc.StatusCode.PERMISSION_DENIED, "Request unauthorized.")
            seconds = min(context.time_remaining(), 70)
            answer = self._channel.unary_unary(details.method).future(request, timeout=seconds)
            context.add_callback(answer.cancel)
            try:
                return answer.result()
            except grpc.FutureCancelledError:
                context.abort(grpc.StatusCode.CANCELLED, "cancelled")
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())

        return grpc.unary_unary_rpc_method_handler(forward)


@contextmanager
def gateway(folder, temporal_address):
    authority = issue(folder, "ca", "authority.test")
    issue(folder, "gateway", "temporal.test", authority)
    issue(folder, "client", "client.test", authority)
    key, certificate, trusted = (
        (folder / name).read_bytes() for name in ("gateway.key", "gateway.pem", "ca.pem")
    )
    with grpc.insecure_channel(temporal_address, [("grpc.enable_http_proxy", 0)]) as channel:
        server = grpc.server(ThreadPoolExecutor(64), [Gateway(channel)])
        credentials = grpc.ssl_server_credentials([(key, certificate)], trusted, require_client_auth=True)
        port = server.add_secure_port("127.0.0.1:0", credentials)
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(0).wait()


def configure(folder, table):
    (folder / "blastwall.toml").write_text(f"[knowledge]\nembeddings = false\n[temporal]\n{table}")
    return load_settings(folder)


def test_a_run_goes_through_with_a_client_certificate_and_a_key(servers, tmp_path, monkeypatch, logs):
    monkeypatch.setenv("TEMPORAL_API_KEY", KEY)
    (tmp_path / "policy.csv").write_text(POLICY)
    receiver = Receiver()
    with gateway(tmp_path, servers.temporal_address) as address:
        configure(tmp_path, f'address = "{address}"\n{TRUST}{IDENTITY}{WITH_KEY}')
        with Rig(tmp_path, replace(servers, temporal_address=address), toolkit_for(receiver)) as rig:
            assert httpx.get(f"{rig.url}/healthz", timeout=60).status_code == 200
            rig.client("ana").run("mark Acme as active")
    assert receiver.status() == "active"


async def test_a_refused_connection_says_why(servers, tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPORAL_API_KEY", "a-wrong-key")
    with gateway(tmp_path, servers.temporal_address) as address:
        for where, table, cause in (
            (address, TRUST + IDENTITY + WITH_KEY, "wants a valid API key"),
            (address, TRUST.replace("temporal.test", "other.test") + IDENTITY, "certificate is not trusted"),
            (address, TRUST, "cannot be reached"),
            (servers.temporal_address, TRUST, "does not speak TLS"),
        ):
            with pytest.raises(Unavailable, match=cause) as refused:
                await connect_temporal(where, configure(tmp_path, f'address = "{where}"\n{table}'))
            assert "a-wrong-key" not in refused.value.message


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (f"tls = false\n{WITH_KEY}", "api_key_env: it needs TLS"),
        (WITH_KEY, "TEMPORAL_API_KEY, which is not set"),
        ('cert_file = "client.pem"', "both cert_file and key_file"),
        ('ca_file = "absent.pem"', "ca_file: cannot read absent.pem"),
        ('ca_file = "blastwall.toml"', "is not a PEM file"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, monkeypatch, table, cause):
    monkeypatch.delenv("TEMPORAL_API_KEY", raising=False)
    with pytest.raises(ConfigError, match=cause):
        connection_options(configure(tmp_path, f'address = "unused:7233"\n{table}'))

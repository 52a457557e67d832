"""Whether a delivery comes from the holder of a webhook's secret."""

import hmac
from base64 import b64encode
from collections.abc import Mapping

from standardwebhooks import webhooks as standard

from blastwall.infra.config_tables import Place
from blastwall.infra.signing import signing_secret, standard_webhook
from blastwall.service.triggers.settings import Webhook
from blastwall_client.errors import Unauthenticated


class Verifier:
    def __init__(self, name: str, webhook: Webhook) -> None:
        named = webhook.secret_env, str(Place("triggers") / name / "secret_env")
        self._webhook, self._key = webhook, signing_secret(*named).encode()
        self._standard = standard_webhook(*named) if webhook.signature == "standard" else None

    def verify(self, headers: Mapping[str, str], body: bytes) -> str | None:
        """The delivery's id, if the signature covers one. The headers' names are in lower case."""
        if self._standard:
            try:
                self._standard.verify(body, dict(headers), json_parse=False)
            except standard.WebhookVerificationError as error:
                raise Unauthenticated(f"the signature is refused: {error}", code="signature") from None
            return headers["webhook-id"]
        if self._webhook.signature == "zendesk":
            header = "X-Zendesk-Webhook-Signature"
            signed = headers.get("x-zendesk-webhook-signature-timestamp", "").encode() + body
            expected = b64encode(hmac.digest(self._key, signed, "sha256"))
        else:
            header = self._webhook.signature_header
            expected = b"sha256=" + hmac.digest(self._key, body, "sha256").hex().encode()
        if not hmac.compare_digest(expected, headers.get(header.lower(), "").encode()):
            raise Unauthenticated(f"the signature in {header} is missing or wrong", code="signature")
        return None

"""Where a model's server is, and what it is sent to let us in."""

import os
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from blastwall.domain.values import shorten, well_formed
from blastwall.infra.settings import secret
from blastwall_client.errors import ConfigError

_OPENAI = re.compile(r".*\.openai\.com")
_AZURE = re.compile(
    r".*\.(?:(?:openai|services\.ai|cognitiveservices)\.azure|api\.cognitive\.microsoft)\.(?:com|us|cn)"
)
_ENTRA_TOKEN = re.compile(r"eyJ[\w-]*\.[\w-]+\.[\w-]+")
_MESSAGE_CHARS = 600
_SHORTEST_SECRET = 4  # Anything shorter is a placeholder, and hiding it would garble messages.


class Server:
    def __init__(self, place: str, base_url: str, api_key_env: str) -> None:
        """`place` is the config's table, for messages."""
        self.place, self._api_key_env = place, api_key_env
        try:
            self._url = urlsplit(base_url)
            _ = self._url.port  # Checked only when it is read.
        except ValueError:
            raise ConfigError(f"{place}.base_url: its host or port is not valid") from None
        host = self._url.hostname or ""
        self.is_openai, self.is_azure = bool(_OPENAI.fullmatch(host)), bool(_AZURE.fullmatch(host))
        # Azure's portal shows a resource's address with no path.
        self._path = self._url.path.rstrip("/") or ("/openai/v1" if self.is_azure else "")
        self.host = self._url.netloc.rpartition("@")[2]
        self.address = f"{self._url.scheme}://{self.host}{self._path}"
        """Without a password or a query, for messages."""
        self.headers: dict[str, str] = {}
        self._key = os.environ.get(api_key_env, "").strip()
        self._secrets = {self._key}
        if self._key and self.is_azure and not _ENTRA_TOKEN.fullmatch(self._key):
            self.add_header("api-key", self._key, f"the key in {api_key_env}")
        elif self._key:
            self.add_header("authorization", f"Bearer {self._key}", f"the key in {api_key_env}")

    @property
    def prefers_responses(self) -> bool:
        """Azure's older addresses, which name a deployment or end in /models, have only chat completions."""
        return self.is_openai or (self.is_azure and self._path.endswith(("/openai", "/openai/v1")))

    def url(self, path: str) -> str:
        return self._url._replace(path=self._path + path, fragment="").geturl()

    def add_header(self, name: str, value: str, origin: str) -> None:
        if not (value.isascii() and value.isprintable()):
            raise ConfigError(f"{origin} holds a character that HTTP cannot carry")
        self.headers[name.lower()] = value.strip()

    def secret(self, variable: str, key: str) -> str:
        """The value of an environment variable, which is from now on hidden in what the server says."""
        value = secret(variable, f"{self.place}.{key}").strip()
        self._secrets |= {value, value.rpartition(" ")[2]}  # A server may quote "Bearer x" as "x".
        return value

    def quotable(self, text: str) -> str:
        """The server's words on one short line, without any secret."""
        for hidden in _longest_first(self._secrets):
            text = text.replace(hidden, "[key]")
        return well_formed(" ".join(shorten(text, _MESSAGE_CHARS).replace("\0", " ").split()))

    def key_hint(self) -> str:
        state = "holds the key that was sent" if self._key else "is not set"
        return f"the environment variable {self._api_key_env} {state}"


def _longest_first(secrets: Iterable[str]) -> list[str]:
    return sorted((one for one in secrets if len(one) >= _SHORTEST_SECRET), key=len, reverse=True)

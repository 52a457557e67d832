"""Policy, config and instructions are never read by a guess."""

import codecs

import pytest

from blastwall.cli.scaffold import initialise
from blastwall.infra.text_files import read_text
from blastwall_client.errors import ConfigError


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "stray"), [("utf-8", b"\x92"), ("utf-8-sig", b"\x92"), ("utf-16", b"\x00\xdc")]
)
def test_a_stray_byte_is_refused_with_its_line(tmp_path, encoding, stray, end):
    text = f"p, *, use, *, customer/müller, true, deny{end}{end}# Ana"
    (tmp_path / "policy.csv").write_bytes(text.encode(encoding) + stray)
    with pytest.raises(ConfigError, match=r"policy.csv, line 3: the byte 0x.. is not UTF-"):
        read_text(tmp_path / "policy.csv", 1_000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_init_appends_in_the_encoding_that_a_file_has(tmp_path, encoding):
    plain, saved = tmp_path / "plain", tmp_path / "saved"
    for folder in (plain, saved):
        initialise(folder, [])
    for name in ("policy.csv", "blastwall.toml"):
        (saved / name).write_bytes(codecs.encode("\ufeff" + (saved / name).read_text(), encoding))
    for folder in (plain, saved):
        initialise(folder, ["smtp"])
    for name in ("policy.csv", "blastwall.toml"):
        assert read_text(saved / name, 100_000) == (plain / name).read_text()

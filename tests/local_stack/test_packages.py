"""Installing the servers' programs. Only the download itself is replaced: every other test relies on it."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from blastwall.local_stack.packages import Package, cache_folder
from blastwall_client.errors import Unavailable
from tests.local_stack.support import other_process

PACKAGE = Package("example", "1.0")


@pytest.fixture
def cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("BLASTWALL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize(
    ("platform", "variables", "expected"),
    [
        ("linux", [], "HOME/.cache/blastwall"),
        ("linux", ["XDG_CACHE_HOME"], "XDG_CACHE_HOME/blastwall"),
        ("darwin", ["XDG_CACHE_HOME"], "HOME/Library/Caches/blastwall"),
        ("linux", ["XDG_CACHE_HOME", "BLASTWALL_CACHE"], "BLASTWALL_CACHE"),
    ],
)
def test_the_cache_is_where_the_manual_says(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, platform: str, variables: list[str], expected: str
) -> None:
    monkeypatch.setattr(sys, "platform", platform)
    for name in ("XDG_CACHE_HOME", "BLASTWALL_CACHE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", *variables):
        monkeypatch.setenv(name, str(tmp_path / name))
    assert cache_folder() == tmp_path / expected


def test_installs_at_the_same_time_download_once(cache: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    downloads = []

    def download(package: Package, *_: object) -> None:
        downloads.append(package)
        package.prefix.mkdir()
        time.sleep(0.1)

    monkeypatch.setattr(Package, "_download", download)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Package.install, [PACKAGE] * 4))
    assert downloads == [PACKAGE]
    assert PACKAGE.prefix.parent == cache.resolve()


@pytest.mark.usefixtures("cache")
def test_an_interrupted_install_is_done_again_from_nothing(monkeypatch: pytest.MonkeyPatch) -> None:
    (PACKAGE.prefix / "half").mkdir(parents=True)
    monkeypatch.setattr(Package, "_download", lambda package, *_: package.prefix.mkdir())
    PACKAGE.install()
    assert PACKAGE.installed
    assert not (PACKAGE.prefix / "half").exists()


@pytest.mark.usefixtures("cache")
def test_a_failed_download_names_its_cause(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]
) -> None:
    (tmp_path / "rattler.py").write_text("raise OSError('the network is down')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(Unavailable, match=r"example 1\.0 from conda-forge: the network is down"):
        PACKAGE.install()
    assert not PACKAGE.installed
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "Traceback" not in printed.err


def test_an_installed_stack_neither_downloads_nor_imports_the_installer(folder: Path) -> None:
    script = """
from blastwall.local_stack.packages import Package
Package._download = die
with borrow_database(folder):
    assert "rattler" not in sys.modules
"""
    with other_process(script, folder) as process:
        assert process.stdout.read() == ""
        assert process.wait() == 0

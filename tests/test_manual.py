import re
import shlex
import tomllib
from pathlib import Path

from typer.main import get_command

from blastwall.cli import app
from blastwall.infra.settings import Settings, load_settings
from blastwall.policies.cases import parse_cases

ROOT = Path(__file__).parents[1]
INDEX = ROOT / "docs" / "README.md"
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_listed(page):
    return page == INDEX or f"({page.relative_to(INDEX.parent)})" in INDEX.read_text()


def test_every_link_leads_somewhere_and_the_index_leads_to_every_page():
    broken = []
    for page in [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "examples" / "README.md"]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
    assert [page for page in PAGES[1:] if not is_listed(page)] == []


def examples(language):
    for page in [*PAGES, ROOT / "examples" / "README.md"]:
        for text in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            yield page.name, text


def test_every_command_in_an_example_takes_those_options():
    found = [
        (page, shlex.split(line, comments=True))
        for page, text in examples("sh")
        for line in re.findall(
            r"\bblastwall (?:--env \w+ )?([a-z][^\n>|)`]*)", re.sub(r"(?m)^kubectl.*| # .*", "", text)
        )
    ]
    assert len(found) > 50
    for page, words in found:
        command = get_command(app)
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert not (words and hasattr(command, "commands") and not words[0].startswith("-")), (page, words)
        assert {word.partition("=")[0] for word in words if word.startswith("-")} <= known, (page, words)


def test_every_example_of_policy_cases_can_be_read():
    found = [text for _, text in examples("toml") if text.startswith("[[case]]")]
    assert found
    for text in found:
        parse_cases(text, reads={"find_staff"})


def test_every_example_of_the_config_loads(tmp_path):
    configs = [(page, text) for page, text in examples("toml") if not text.startswith(("task =", "[[case]]"))]
    assert len(configs) > 20
    for page, text in configs:
        if set(tomllib.loads(text)) <= set(Settings.model_fields):
            (tmp_path / "blastwall.toml").write_text(text)
            load_settings(tmp_path)
        else:
            assert "[project" in text, f"{page} has a key that the config does not know: {text}"

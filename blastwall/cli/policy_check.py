"""`policy check`, which needs no server."""

from pathlib import Path

import typer

from blastwall.cli.options import output
from blastwall.domain import limits
from blastwall.domain.visible import reveal
from blastwall.infra.settings import load_settings
from blastwall.infra.text_files import read_text
from blastwall.policies.lint import lint
from blastwall.policies.policy_file import PolicyProblem, parse_policy
from blastwall.wiring import load_catalog
from blastwall_client.places import CONFIG_FILE


def check_policy(file: Path | None, *, as_json: bool) -> bool:
    """Whether the file is fit for use. Outside a project, it cannot be held against the tools."""
    if file and not Path(CONFIG_FILE).exists():
        text = read_text(file, limits.POLICY_BYTES)
        problems, scope = (
            parse_policy(text).problems,
            f" With no {CONFIG_FILE} here, its tools were not checked.",
        )
    else:
        settings = load_settings(Path.cwd())
        file = file or settings.policy
        text = read_text(file, limits.POLICY_BYTES)
        problems, scope = lint(text, load_catalog(settings), settings), ""

    def render(problems: list[PolicyProblem]) -> None:
        for problem in problems:
            typer.echo(reveal(f"{file}, line {problem.line}: {problem.severity}: {problem.message}"))
        parsed = parse_policy(text)
        rules = len(parsed.rules) + len(parsed.quorums) + len(parsed.masks)
        counts = f"rules: {rules}, role lines: {len(parsed.grants)}, problems: {len(problems)}"
        typer.echo(f"{file}: {counts}.{scope}")

    output(problems, as_json, render)
    return not any(problem.severity.fails_check for problem in problems)

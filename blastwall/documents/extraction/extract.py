"""All the fields of one document: by rules first, which cost nothing, and then by the model."""

import asyncio
from collections.abc import Mapping

from blastwall.documents.extraction import rules, terms
from blastwall.documents.extraction.asking import ask
from blastwall.documents.extraction.mentions import Conventions
from blastwall.documents.extraction.result import Extraction, FieldProblem, Stated
from blastwall.documents.extraction.settings import ExtractedField
from blastwall.documents.extraction.starts import Undated
from blastwall.documents.files import Reading
from blastwall.documents.sheets.conventions import Unclear
from blastwall.infra.model.client import ModelClient


async def extract_fields(
    reading: Reading, fields: Mapping[str, ExtractedField], model: ModelClient | None
) -> Extraction:
    """Raises PlannerError if the model cannot be reached, so that the document can be tried again."""
    conventions = Conventions(reading.text)
    found, undated = await asyncio.to_thread(_by_rules, reading.text, fields, conventions)
    doubted = {problem.field for problem in found.problems}
    left = {
        name: field
        for name, field in fields.items()
        if field.by == "model" and name not in found.values and name not in doubted
    }
    if model is None:
        found.problems.extend(
            FieldProblem(name, "", "needs a model; set [model], or add cues") for name in left
        )
    elif left:
        await ask(model, reading.text, left, found, conventions)
    found.problems.extend(problem for problem in undated if problem.field not in found.values)
    return found


def _by_rules(
    text: str, fields: Mapping[str, ExtractedField], conventions: Conventions
) -> tuple[Extraction, list[FieldProblem]]:
    """With the terms whose start was not found, which a cue or the model may yet settle."""
    found, undated = Extraction(), []
    for name, field in fields.items():
        finding = None
        try:
            try:
                stated = terms.find(text, field, conventions) if field.term else None
            except Undated as cause:
                stated = None
                undated.append(FieldProblem(name, "", str(cause)))
            if stated is None and (finding := rules.find(text, field)):
                stated = Stated(conventions.value(finding.raw, finding.readings, field), finding.span)
            if stated:
                found.add(name, stated)
        except TimeoutError:
            slow = f"the search took over {rules.SEARCH_SECONDS:g} s; simplify the pattern or the cues"
            found.problems.append(FieldProblem(name, "", slow))
        except Unclear as unclear:
            found.problems.append(FieldProblem(name, finding.raw if finding else "", str(unclear)))
    return found, undated

"""What an answer says of the values that were worked out from a document."""

from collections.abc import Sequence

from blastwall.documents.queries import FieldSource
from blastwall_client.citations import Citation


def explain(values: Sequence[FieldSource], cited: int) -> tuple[list[str], list[Citation]]:
    """A paragraph, if there is any such value, and its citations. The answer has `cited` before them."""
    lines: list[str] = []
    citations: list[Citation] = []
    for each in (each for each in values if each.passages):
        marks = "".join(f"[{cited + len(citations) + at}]" for at in range(1, len(each.passages) + 1))
        lines.append(f"- {each.passages[0].document}: {each.field} is {each.value} ({each.how}) {marks}")
        citations += [
            Citation(
                quote=one.text, **one.model_dump(include={"id", "collection", "document", "page", "section"})
            )
            for one in each.passages
        ]
    return ["\n".join(["Derived, and not stated in the document:", *lines])] if lines else [], citations

"""Questions about records, answered with no model.

Call the `describe` tool with the question, `interpret` its result, call the `query` tool with
`understood.query.arguments()`, and `conclude` from what it returns. Both functions are pure.
"""

from blastwall.documents.questions.answers import conclude
from blastwall.documents.questions.outcomes import Answer, NotStructured, Understood, Unsure
from blastwall.documents.questions.sources import interpret

__all__ = ["Answer", "NotStructured", "Understood", "Unsure", "conclude", "interpret"]

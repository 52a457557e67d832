"""Questions, extraction, the exit check and the scorer read one spelling alike."""

import pytest

from blastwall.documents.extraction import ExtractedField
from blastwall.documents.extraction.mentions import mentions
from blastwall.documents.questions.literals import literals_at
from blastwall.documents.retrieval.figures import values_in
from blastwall.documents.spelling import words_of
from blastwall.evals import scorer
from blastwall.planners.rules.tokens import tokenize


@pytest.mark.parametrize(
    ("text", "value"), [("$5k", 5_000), ("$5m", 5 * 10**6), ("5mn", 5 * 10**6), ("5 Billion", 5 * 10**9)]
)
def test_a_scale_word_means_the_same_everywhere(text, value):
    [(_, asked)] = literals_at(text, 0, None)
    [extracted] = mentions(text, ExtractedField(type="number"))
    assert asked.number == extracted.readings["."] == max(values_in(text)) == value


def test_letters_fold_the_same_everywhere():
    text, plain = "Ħamrun Þórður Łódź", ["hamrun", "thordur", "lodz"]
    assert words_of(text) == [token.key for token in tokenize(text)] == scorer.fold(text).split() == plain

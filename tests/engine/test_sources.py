"""What an answer is taken to rest on."""

from blastwall.domain.planning import Briefing, EarlierRun
from blastwall.engine.briefing import sources_of


def test_an_answer_rests_on_all_that_the_last_one_did_even_uncited():
    previous = EarlierRun(task="And the fee?", answer="It is 9,000.", sources=["doc_1", "role:legal"])
    briefing = Briefing(
        task="Say it again", user="ana", instructions="", tools=[], turns=[], previous=previous
    )
    assert sources_of(briefing) == ["doc_1", "role:legal"]

"""A caller's trace context."""

from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from blastwall.infra import spans
from blastwall_client import Client

TRACE, SPAN = "ab" * 16, "cd" * 8


def test_a_call_and_its_steps_join_the_callers_trace_unless_the_header_is_invalid(world, monkeypatch):
    exported, headers = InMemorySpanExporter(), iter([f"00-{TRACE}-{SPAN}-01", "00-a customer's name-01"])
    monkeypatch.setattr(spans, "OTLPSpanExporter", lambda: exported)
    with (
        spans.exporting_spans(),
        Client(world.rig.url, world.rig.token("ana"), traceparent=lambda: next(headers)) as agent,
    ):
        runs = [agent.call_for(task, "open_ticket", {"title": task}, id="1").run for task in ("a", "b")]

    joined = [each for each in exported.get_finished_spans() if each.context.trace_id == int(TRACE, 16)]
    assert {each.name for each in joined} >= {"POST /v1/tasks/calls", "gate", "send"}
    assert {each.parent.span_id for each in joined} == {int(SPAN, 16)}
    assert {each.attributes.get("blastwall.run_id") for each in joined} == {None, runs[0]}
    assert world.sql("SELECT count(*) FROM runs WHERE terms ? 'traceparent'") == [(1,)]

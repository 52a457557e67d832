"""What one person gets of one read: the rules that close it, drop its rows and mask its fields."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from blastwall.domain import content
from blastwall.domain.people import Person
from blastwall.domain.planning import DOCUMENT_TOOLS, Outcome, ToolCard
from blastwall.domain.values import Json, JsonObject
from blastwall.policies.conditions import ConditionError, Scope
from blastwall.policies.gate import check_read, closed_read, sentence
from blastwall.policies.masks import Masker, mentions
from blastwall.policies.patterns import ANY
from blastwall.policies.policy import Policy
from blastwall.policies.rows import NOTHING, RowFilter
from blastwall.policies.rules import MaskRule, Rule
from blastwall.policies.scopes import read_scope
from blastwall_client.verdicts import Check, Decision, Notice, Verdict

LEFT_OUT = "left_out"
_AGGREGATES = ("query", "describe")
_OWN_ERRORS = ("no_credential",)
"""Blastwall words these itself, so they quote no record."""
_FAILED = (
    "The read failed. Its message is left out, as it may quote what the policy keeps from you. "
    "If many rows may match, narrow the search or ask for one page."
)


@dataclass(frozen=True)
class ReadFilter:
    """The row rules and masks that may apply to a call. It is false if there are none."""

    card: ToolCard
    scope: Scope
    closed: Notice | None
    rows: list[Rule]
    masks: list[MaskRule]

    @classmethod
    def of(
        cls, policy: Policy, user: Person, agent: str, card: ToolCard, args: JsonObject | None = None
    ) -> "ReadFilter":
        scope = policy.completed(read_scope(user, agent, args))
        return cls(
            card,
            scope,
            closed_read(policy, user, agent, card.name, args),
            [rule for rule in policy.row_rules(user, card.name) if _may_hold(rule, scope)],
            _masks(policy, user, card.name, scope),
        )

    def __bool__(self) -> bool:
        return bool(self.rows or self.masks)

    @property
    def rules(self) -> list[str]:
        """Stored with a result, to tell later what it has been through."""
        return [*map(str, self.rows), *map(str, self.masks)]

    def without(self, applied: Collection[str]) -> "ReadFilter":
        """For a stored result of the same person. Testing it again would trip over its own masks."""
        rows = [rule for rule in self.rows if str(rule) not in applied]
        return replace(self, rows=rows, masks=[rule for rule in self.masks if str(rule) not in applied])

    def refusal(self, given: JsonObject) -> Notice | None:
        """Why the call may not be made with the arguments that were given."""
        if self.closed:
            return self.closed
        if self and self.card.builtin in _AGGREGATES:
            why = (
                f"{self.card.name} computes over records that the policy keeps from you, in whole or in part."
            )
            return _notice("tool_forbidden", [why, *map(_why, self.rows), *map(_why, self.masks)])
        if self.card.builtin not in DOCUMENT_TOOLS:
            for rule in (rule for rule in self.masks if mentions(given, rule)):
                why = f"The field {rule.field} is masked, so a call cannot search or sort by it."
                return _notice("tool_forbidden", [why, _why(rule)])
        return None

    def apply(self, outcome: Outcome) -> Outcome:
        if not self or outcome == Outcome():
            return outcome
        if error := outcome.error:
            is_safe = error.code in (*_OWN_ERRORS, LEFT_OUT)
            return outcome if is_safe else Outcome(error=Notice(code=error.code, message=_FAILED))
        rows, masker = RowFilter(self.rows, self.scope), Masker(self.masks, self.scope)
        if self.card.builtin in DOCUMENT_TOOLS:
            result = self._passages(outcome.result, rows, masker)
        else:
            result = outcome.result
            if parts := content.parts_of(result):
                result = {"content": [part for part in parts if self._may_stay(part, rows, masker)]}
            result = self._fields(rows.apply(result) if self.rows else result, masker)
        said = self._explain(rows, masker)
        if result is NOTHING:
            return Outcome(error=_notice(LEFT_OUT, ["The result is withheld.", *said]))
        if not said:
            return replace(outcome, result=result)
        earlier = [outcome.left_out.message] if outcome.left_out else ["Some of the result is left out."]
        return Outcome(result=result, left_out=_notice(LEFT_OUT, [*earlier, *said]))

    def _fields(self, result: Json, masker: Masker) -> Json:
        if result is not NOTHING and _has_no_fields(result):
            return NOTHING if self._masks_whole(result, masker) else result
        return masker.apply(result)

    def _may_stay(self, part: JsonObject, rows: RowFilter, masker: Masker) -> bool:
        """Text or an image among a result's parts is treated like a result that is only text."""
        if not content.is_opaque(part):
            return True
        rows.dropped_other |= bool(self.rows)
        return not (self.rows or self._masks_whole([part.get("text"), part.get("json")], masker))

    def _masks_whole(self, text: Json, masker: Masker) -> bool:
        # A mask on every tool must not close all those that answer in text, such as a calculator.
        used = {mask.line: mask for mask in self.masks if ANY not in mask.tool or mentions(text, mask)}
        masker.used |= used
        return bool(used)

    def _passages(self, found: Json, rows: RowFilter, masker: Masker) -> Json:
        """A passage is text, so it is dropped where another row would be masked. Notes may name documents."""
        passages = (found or {}).get("items", [])
        kept = [
            each for each in (rows.apply(passages) if self.rows else passages) if not masker.reveals(each)
        ]
        return found if kept and kept == passages else {"items": kept, "notes": []}

    def _explain(self, rows: RowFilter, masker: Masker) -> list[str]:
        said = [_why(rule, rows.causes[rule.line]) for rule in self.rows if rule.line in rows.causes]
        if rows.dropped_other:
            said += ["Only rows that the policy can test are shown, and no text or total beside them."]
            said += [] if rows.causes else [_why(rule) for rule in self.rows]
        return [*said, *map(_why, masker.used.values())]


def explain_read(
    policy: Policy,
    user: Person,
    agent: str,
    card: ToolCard,
    fields: JsonObject | None,
    given: JsonObject,
    row: JsonObject,
) -> Verdict:
    """With a row, what each rule does to it. With none, the rules that would test each row."""
    rules = ReadFilter.of(policy, user, agent, card, fields)
    checks, refusal = [check_read(policy, user, agent, card.name, fields)], rules.refusal(given)
    for rule in [] if rules.closed else rules.rows:
        tested = RowFilter([rule], rules.scope)
        passed = bool(row) and tested.apply([row]) == [row]
        message = f"Line {rule.line} keeps this row." if passed else _why(rule, tested.causes.get(rule.line))
        checks.append(Check(name="rows", passed=passed, message=message, line=rule.line, rule=str(rule)))
    for mask in [] if rules.closed else rules.masks:
        passed = bool(row) and Masker([mask], rules.scope).apply(row) == row
        message = f"Line {mask.line} masks nothing in this row." if passed else _why(mask)
        checks.append(Check(name="mask", passed=passed, message=message, line=mask.line, rule=str(mask)))
    if row and not refusal and not RowFilter(rules.rows, rules.scope).apply([row]):
        refusal = Notice(code=LEFT_OUT, message="This row would be left out.")
    return Verdict(
        decision=Decision.DENY if refusal else Decision.ALLOW,
        reasons=[refusal or Notice(code="allowed", message=checks[0].message)],
        checks=checks,
        roles=policy.roles_of(user),
    )


def masked(policy: Policy, user: Person, agent: str, tool: str, value: Json) -> Json:
    """A write's preview or receipt, as this person and their agent get it."""
    if not policy.masks:
        return value
    scope = policy.completed(read_scope(user, agent))
    rules = _masks(policy, user, tool, scope)
    return Masker(rules, scope).apply(value) if rules else value


def _masks(policy: Policy, user: Person, tool: str, scope: Scope) -> list[MaskRule]:
    return [rule for rule in policy.masks_for(user, tool) if _may_hold(rule, scope)]


def _may_hold(rule: Rule | MaskRule, scope: Scope) -> bool:
    """False if the condition is false before it looks at any row."""
    try:
        return rule.condition.holds(scope)
    except ConditionError:
        return True


def _has_no_fields(result: Json) -> bool:
    """Text, a number, or a list of such. Connectors and MCP servers may wrap it, as in {"text": ...}."""
    if isinstance(result, list):
        return any(map(_has_no_fields, result))
    if isinstance(result, dict):
        is_wrapper = result.keys() in ({"data"}, {"result"}, {"content"})
        return result.keys() == {"text"} or (is_wrapper and _has_no_fields([*result.values()]))
    return result is not None


def _why(rule: Rule | MaskRule, error: str | None = None) -> str:
    """A condition's error quotes the condition, and never a value."""
    deed = f"masks {rule.field}" if isinstance(rule, MaskRule) else "drops some rows"
    said = sentence(rule.reason) if rule.reason else f"Line {rule.line} {deed}."
    return f"{said} Line {rule.line} cannot be decided for a row ({error})." if error else said


def _notice(code: str, sentences: Iterable[str]) -> Notice:
    return Notice(code=code, message=" ".join(dict.fromkeys(sentences)))

"""Registered tools: the author's code, its declaration, and the check of a call's arguments."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, partial
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from blastwall.domain.planning import ToolCard
from blastwall.domain.redaction import MARK, MASKED, holds_secret
from blastwall.domain.validation import BadFields, describe_errors, plain_errors
from blastwall.domain.value_types import types_of, with_types
from blastwall.domain.values import JsonObject, canonical, check_json, fingerprint
from blastwall.tools.attributes import Attributes, attributes_in
from blastwall.tools.context import Context
from blastwall.tools.options import ReadOptions, WriteOptions
from blastwall.tools.running import Invocation, Runner
from blastwall.tools.write import Write
from blastwall_client.errors import InvalidInput

_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class ReadTool:
    card: ToolCard
    options: ReadOptions
    function: Callable[..., Any]
    arguments: type[BaseModel]
    runner: Runner = field(default_factory=Runner, compare=False, kw_only=True)

    def call(self, ctx: Context, arguments: dict[str, Any]) -> Invocation:
        """`arguments` are from `parse`."""
        is_async = inspect.iscoroutinefunction(self.function)
        return self.runner.start(partial(self.function, ctx, **arguments), is_async=is_async)

    def parse(self, args: JsonObject) -> dict[str, Any]:
        """The function's keyword arguments."""
        parsed = _validate(self.arguments, self.card.name, args)
        return {
            info.alias or name: getattr(parsed, name) for name, info in self.arguments.model_fields.items()
        }

    def fields(self, args: JsonObject) -> JsonObject:
        """The validated arguments with their defaults, as a condition sees them."""
        parsed = _validate(self.arguments, self.card.name, args)
        dump = partial(parsed.model_dump, by_alias=True, warnings=False)
        return dict(with_types(dump(mode="json"), types_of(dump())))

    def past_fields(self, args: JsonObject) -> JsonObject:
        """As `fields`, for a stored call, which the tool may no longer accept."""
        with suppress(InvalidInput):
            return self.fields(args)
        return args


@dataclass(frozen=True)
class WriteTool:
    card: ToolCard
    options: WriteOptions
    model: type[Write]
    attributes: tuple[str, ...] | None = None
    """The names that its preview gives to conditions. None if it does not declare them."""
    runner: Runner = field(default_factory=Runner, compare=False, kw_only=True)

    def call(self, method: str, payload: JsonObject, *args: Any) -> Invocation:
        is_async = inspect.iscoroutinefunction(getattr(self.model, method))
        return self.runner.start(lambda: getattr(self.load(payload), method)(*args), is_async=is_async)

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def system(self) -> str:
        return self.options.system or ""

    def in_system(self, default: str) -> "WriteTool":
        return replace(self, options=self.options.model_copy(update={"system": self.system or default}))

    def has(self, method: str) -> bool:
        return callable(getattr(self.model, method, None))

    def payload(self, args: JsonObject) -> JsonObject:
        """The validated fields with defaults filled in: what the approver sees, and what is sent."""
        write = self.load(args)
        payload = _dump(write)
        check_json(payload, f"the payload of {self.name}")
        if holds_secret(payload) or MARK in canonical(payload).decode():
            why = f"it holds a credential, or {MARK} where one was taken out"
            raise InvalidInput(f"bad arguments for {self.name}: {why}", code="bad_arguments")
        if canonical(MASKED) in canonical(payload):
            why = f"it would write {MASKED} over a value that you were not shown"
            raise InvalidInput(f"bad arguments for {self.name}: {why}", code="bad_arguments")
        is_money = self.amount_of(payload) and not self.options.negative_amounts
        if is_money and Decimal(str(payload[str(self.options.amount)])) < 0:
            raise self._bad_amount("cannot be negative")
        if self.load(payload) != write:
            raise InvalidInput(
                f"the fields of {self.name} change when they are saved and validated again, "
                "so nobody could see what is sent",
                code="unstable_payload",
            )
        return payload

    def types_in(self, payload: JsonObject) -> JsonObject:
        """For `Proposal.types`."""
        with suppress(InvalidInput):  # `policy explain` may ask about a call with no arguments.
            fields = self.load(payload).model_dump(by_alias=True, round_trip=True, warnings=False)
            return types_of({"args": fields}) or {}
        return {}

    def amount_of(self, payload: JsonObject) -> Decimal | None:
        """The absolute amount, so that a negative one cannot lower a total."""
        if self.options.amount is None:
            return None
        with suppress(ArithmeticError):
            if (amount := abs(Decimal(str(payload.get(self.options.amount))))) < 10**18:
                return round(amount, 9).normalize() + 0
        raise self._bad_amount("must be a sum of money")

    def _bad_amount(self, why: str) -> InvalidInput:
        name = str(self.options.amount)
        return BadFields(
            f"bad arguments for {self.name}: {name}: {why}", {name: f"this {why}"}, code="bad_arguments"
        )

    def load(self, payload: JsonObject) -> Write:
        """A fresh instance, so that one method cannot change the payload for the next."""
        return _validate(self.model, self.name, payload)

    @cached_property
    def known_attributes(self) -> Attributes:
        if self.attributes is None:
            return attributes_in(self.model.preview)
        return Attributes(frozenset(self.attributes), is_complete=True)

    @cached_property
    def declaration(self) -> JsonObject:
        return {
            "description": self.card.description,
            "schema": self.card.schema,
            "methods": [name for name in ("undo", "current", "find", "find_undo") if self.has(name)],
            **self.options.model_dump(mode="json", exclude={"description"}),
        }

    @cached_property
    def version(self) -> str:
        """Changes when the declaration or the class's source does."""
        try:
            source = inspect.getsource(self.model)
        except (OSError, TypeError):
            source = ""
        return fingerprint([self.declaration, source])[:12]


def _dump(write: Write) -> JsonObject:
    return write.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)


def _validate(model: type[_Model], tool: str, args: JsonObject) -> _Model:
    try:
        # As JSON, so that strict fields still accept a date or a decimal that is spelled as text.
        return model.model_validate_json(canonical(args))
    except ValidationError as error:
        cause, fields = describe_errors(error.errors()), plain_errors(error.errors(), args)
    except BaseException as error:  # noqa: BLE001 (the author's validator may raise anything)
        cause, fields = f"its validation raised {type(error).__name__}: {error}", {}
    raise BadFields(f"bad arguments for {tool}: {cause}", fields, code="bad_arguments")

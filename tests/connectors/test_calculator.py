import pytest

from blastwall.connectors import load_connector
from blastwall.connectors.calculator import calculate
from blastwall_client.errors import InvalidInput
from tests.connectors.support import context


@pytest.mark.parametrize(
    ("expression", "value", "exact"),
    [
        ("0.1 + 0.2", "0.3", True),
        ("-2^2 + 2^3^2", "508", True),
        ("1200 × 15%", "180", True),
        ("200 * (1 + 10%) + 5% * 20", "221", True),
        ("round(2.675, 2)", "2.68", True),
        ("mod(-7, 3) + floor(-0.5) + ceil(0.1)", "2", True),
        ("MEAN(1, 2, 6) * sqrt(16) − max(1, 2)", "10", True),
        ("10^30 + 1", "1" + "0" * 29 + "1", True),
        ("1 / 3", "0." + "3" * 50, False),
        ("0 * -1", "0", True),
    ],
)
def test_arithmetic_is_decimal(expression, value, exact):
    assert calculate(context(), expression) == {"value": value, "exact": exact}


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("1 / 0", "divides by zero"),
        ("0 ^ -1", "divides by zero"),
        ("0 / 0", "no real value"),
        ("mod(1, 0)", "divides by zero"),
        ("sqrt(-1)", "no real value"),
        ("9^9^9^9", "outside"),
        ("1e99999999999999999999", "outside|no real value"),
        ("max(1,234)", "one number or two"),
        ("200 + 10%", r"200 \* \(1 \+ 10%\)"),
        ("5k", "unit"),
        ("$5", "no meaning"),
        ("7 % 2", "not supported"),
        ("open(1)", "not supported"),
        ("(1).real", "not supported"),
        ("sqrt(1, 2)", "cannot take 2"),
        ("", "not an expression"),
        ("-" * 999 + "1", "too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_computed_names_its_cause(expression, cause):
    with pytest.raises(InvalidInput, match=cause):
        calculate(context(), expression)


def test_the_config_names_the_tool(tmp_path):
    tool = load_connector("maths", {"type": "calculator", "tools": {"work_out": {}}}, tmp_path).reads[
        "work_out"
    ]
    assert tool.function(context(), **tool.parse({"expression": "6 * 7"}))["value"] == "42"

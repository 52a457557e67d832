from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from blastwall.infra.backoff import pause_after
from blastwall_client.http import parse_retry_after


def test_an_outbox_waits_twice_as_long_each_time_up_to_its_longest_pause():
    assert [pause_after(attempts, 600) for attempts in (1, 2, 3, 10, 11, 10**6)] == [1, 2, 4, 512, 600, 600]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("0.5", 0.5), ("Sun, 06 Nov 1994 08:49:37 GMT", 0)]
    + [(header, None) for header in (None, "", "soon", "-1", "nan", "inf")],
)
def test_retry_after_is_a_number_or_a_date(header, seconds):
    assert parse_retry_after(header) == seconds


def test_a_date_in_retry_after_counts_from_now():
    tomorrow = format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)
    assert parse_retry_after(tomorrow) == pytest.approx(86400, abs=600)

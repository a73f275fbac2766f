import pytest

from bench.scale.stopwatch import Stopwatch
from tests.support.console import Console


def test_the_stopwatch_demands_each_form_until_it_has_succeeded(desk):
    watch, console = Stopwatch(desk.http), Console(desk)
    headers = console.cookie | {"x-csrf-token": console.staff.csrf_token}

    def is_owed():
        with pytest.raises(AssertionError, match="not timed") as failure:
            watch.p95()
        return "'POST /settings/tokens'" in str(failure.value)

    with pytest.raises(AssertionError, match="422"):
        watch.post("/settings/tokens", data={"name": "shop"}, headers=headers)
    assert is_owed()
    watch.post("/settings/tokens", data={"name": "shop", "role": "viewer"}, headers=headers)
    assert not is_owed()

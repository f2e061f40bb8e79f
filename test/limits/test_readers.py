"""The two limits that only a running daemon meets, as the end-to-end tests try them."""

import functools

import pytest
import test_network
from capped import MEMORY_CAP


@pytest.mark.parametrize(
    "trial",
    [
        test_network.test_the_client_after_the_1024th_is_turned_away,
        test_network.test_past_the_total_backlog_the_furthest_behind_is_disconnected,
    ],
)
def test_under_the_cap_on_memory(start, trial):
    trial(functools.partial(start, wrapper=MEMORY_CAP))

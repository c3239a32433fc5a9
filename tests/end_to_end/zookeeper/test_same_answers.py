"""The same random requests go to ZooKeeper and to a gateway. scripts.py says what may differ."""

import re

import pytest

from harness.zookeeper import four_letter_word

from . import scripts

pytestmark = pytest.mark.long


@pytest.mark.parametrize("first_seed", range(0, 150, 50))
def test_random_requests_get_zookeepers_replies_and_events(ensemble, gateway, first_seed):
    version = re.search(r"version: (\d+)\.(\d+)", four_letter_word(ensemble.address, "srvr"))
    modern = tuple(map(int, version.groups())) >= (3, 9)
    addresses = ensemble.address, gateway.address
    for seed in range(first_seed, first_seed + 50):
        steps = scripts.script(seed, 100, modern)
        if difference := scripts.first_difference(addresses, steps):
            shortest = scripts.shrink(addresses, steps[: difference[0] + 1])
            pytest.fail(f"seed {seed}: {difference}\n{scripts.describe(addresses, shortest)}")

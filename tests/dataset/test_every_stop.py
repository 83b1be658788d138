"""A kill or a full disk at any file operation: a rerun gives just the unbroken run's folder."""

import subprocess
import sys
from itertools import product

import pytest

import every_stop

PLACES = ["fresh", "overwrite", "url"]
KINDS = ["kill", "full"]
# Each case takes some 20 seconds, so `make test` has one of each kind, at every fifth operation.
QUICK = [("kill", "overwrite", 0, 5), ("full", "url", 0, 5)]
SLOW = [pytest.param(*case, 1, marks=pytest.mark.slow) for case in product(KINDS, PLACES, range(4))]


@pytest.mark.parametrize(("kind", "place", "seed", "stride"), QUICK + SLOW)
def test_a_stop_at_every_file_operation(kind, place, seed, stride):
    own_seed = 6 * seed + 2 * PLACES.index(place) + KINDS.index(kind)
    command = [sys.executable, every_stop.__file__, kind, place, str(own_seed), str(stride)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 100

"""Leaving the repeats of a test to `make test-slow`."""

from collections import Counter, defaultdict

import pytest
from hypothesis import settings


def examples(count):
    """Give a property test so many examples where others get 100."""
    return settings(max_examples=count * settings().max_examples // 100)


def quick_and_slow(name, quick, slow):
    """Parametrize a test with some values for `make test`, and more for `make test-slow`."""
    marked = (pytest.param(value, marks=pytest.mark.slow) for value in slow)
    return pytest.mark.parametrize(name, [*quick, *marked])


def covering(features):
    """Return the indices of a few of the sets that together have all that any of them has."""
    uses, chosen = Counter(), set()

    def worth(index):
        counts = [uses[feature] for feature in features[index]]
        return counts.count(0), -sum(counts)

    while worth(best := max(range(len(features)), key=worth))[0]:
        chosen.add(best)
        uses.update(features[best])
    return chosen


def mark_repeats_slow(items):
    """Of a test marked `each_value_once`, keep enough cases quick to have every value in one."""
    matrices = defaultdict(list)
    for item in items:
        if item.get_closest_marker("each_value_once") and not item.get_closest_marker("slow"):
            matrices[item.function].append(item)
    for cases in matrices.values():
        values = [
            {(name, id(value)) for name, value in case.callspec.params.items()} for case in cases
        ]
        quick = covering(values)
        for index, case in enumerate(cases):
            if index not in quick:
                case.add_marker(pytest.mark.slow)

from itertools import product

import pytest

from billing.keys import AllocationKey
from billing.split import split


def test_all_small_keys():
    for weights in product((0, 1, 2, 7), repeat=4):
        whole = sum(weights)
        if not whole:
            continue
        key = AllocationKey(dict(zip("abcd", weights)))
        for cents in (0, 1, 2, 3, 11, 103, 10**20 + 1):
            shares = split(cents, key)
            assert sum(shares.values()) == cents
            for centre, weight in zip("abcd", weights):
                assert abs(shares[centre] * whole - cents * weight) < whole
                assert weight or shares[centre] == 0
            assert split(-cents, key) == {c: -s for c, s in shares.items()}


@pytest.mark.parametrize("weights", [{}, {"a": 0}, {"a": 1, "b": -1}])
def test_no_key_sums_to_zero(weights):
    with pytest.raises(ValueError):
        AllocationKey(weights)

from itertools import product

import pytest

from mk.plan import Cycle, plan

NEEDS = [[], ["a"], ["b"], ["c"], ["b", "b"], ["b", "c"], ["c", "src", "c"], ["a", "src"]]


def below(rules, names):
    seen = set()
    for _ in range(5):
        seen |= {need for name in {*names, *seen} for need in rules.get(name, ())}
    return seen


@pytest.mark.parametrize("goals", [[], ["a"], ["a", "a"], ["c", "a"], ["src", "b"]])
def test_small_graphs(goals):
    for needs in product(NEEDS, repeat=3):
        rules = dict(zip("abc", needs))
        wanted = set(goals) | below(rules, goals)
        if any(name in below(rules, [name]) for name in wanted):
            with pytest.raises(Cycle):
                plan(rules, goals)
            continue
        order = plan(rules, goals)
        assert sorted(order) == sorted(wanted)
        for at, name in enumerate(order):
            assert set(rules.get(name, ())) <= set(order[:at])


def test_long_chain():
    rules = {n: [n - 1] for n in range(1, 3001)}
    assert plan(rules, [3000]) == list(range(3001))

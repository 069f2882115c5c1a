import pytest

from mk.plan import Cycle, plan
from mk.rules import parse


def test_chain():
    assert plan(parse("app: a.o\na.o: a.c"), ["app"]) == ["a.c", "a.o", "app"]


def test_cycle():
    with pytest.raises(Cycle):
        plan(parse("a: b\nb: a"), ["a"])

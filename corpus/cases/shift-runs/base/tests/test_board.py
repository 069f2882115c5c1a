from rota.board import lines
from rota.month import parse


def test_single_days():
    assert lines(parse("E.N")) == ["1: early", "3: night"]

from billing.keys import AllocationKey
from billing.split import split


def test_even():
    assert split(900, AllocationKey({"ops": 1, "lab": 2})) == {"ops": 300, "lab": 600}

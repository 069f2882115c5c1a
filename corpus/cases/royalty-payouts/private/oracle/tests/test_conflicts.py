from ledger.db import Database
from ledger.payouts import pay


class Contended(Database):
    """Another writer deposits just before the first commit."""

    deposited = False

    def apply(self, *args):
        if not self.deposited:
            self.deposited = True
            self.balances["label"] += 5
        super().apply(*args)


def retried():
    db = Contended({"label": 100})
    pay(db, "label", 90, {"ada": 2, "bob": 1})
    return db


def test_a_retry_credits_the_payees():
    assert retried().balances == {"label": 15, "ada": 60, "bob": 30}


def test_a_retry_publishes_once():
    assert retried().published == [("paid", "label", 90)]

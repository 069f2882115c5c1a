from ledger.db import Database
from ledger.payouts import pay


def test_a_payout_is_shared():
    db = Database({"label": 100})
    pay(db, "label", 100, {"ada": 2, "bob": 1})
    assert db.balances == {"label": 0, "ada": 67, "bob": 33}
    assert db.published == [("paid", "label", 100)]

from crm import importer
from crm.store import Store

TEXT = "Ada,ada@example.com\nnobody\n,\nGrace,GRACE@example.com\n"


def test_contacts_are_imported():
    store = Store()
    importer.run(store, "job", TEXT)
    assert [c["email"] for c in store.contacts] == ["ada@example.com", "grace@example.com"]


def test_invalid_rows_are_reported():
    store = Store()
    importer.run(store, "job", TEXT)
    assert store.rejected == [2]


def test_a_second_run_adds_nothing():
    store = Store()
    importer.run(store, "job", TEXT)
    importer.run(store, "job", TEXT)
    assert len(store.contacts) == 2

import pytest

from crm import importer
from crm.store import Store


class Interrupted(Store):
    commits = 0

    def commit(self, *args, **kwargs):
        self.commits += 1
        if self.commits == 2:
            raise ConnectionError
        super().commit(*args, **kwargs)


def test_a_resumed_import_adds_each_contact_once():
    text = "A,a@x\n,\nB,b@x\nC,c@x\nD,d@x\n"
    store = Interrupted()
    with pytest.raises(ConnectionError):
        importer.run_batched(store, "job", text, 2)
    importer.run_batched(store, "job", text, 2)
    assert [c["name"] for c in store.contacts] == ["A", "B", "C", "D"]


def test_one_commit_is_made_for_a_batch():
    store = Interrupted()
    importer.run_batched(store, "job", "A,a@x\nnobody\nB,b@x\n", 3)
    assert (store.commits, store.rejected) == (1, [2])

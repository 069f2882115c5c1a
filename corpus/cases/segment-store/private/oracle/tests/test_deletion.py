from kv.store import Store


def test_a_deleted_key_stays_deleted():
    store = Store(max_segments=2)
    for key in "abcdef":
        store.put(key, b"1")
    store.flush()
    store.delete("a")
    store.flush()
    store.put("z", b"2")
    store.flush()
    assert store.get("a") is None
    assert store.keys() == list("bcdefz")

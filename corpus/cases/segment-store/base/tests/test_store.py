from kv.store import Store


def test_the_newest_write_wins():
    store = Store(max_segments=2)
    for n in range(6):
        store.put("a", [n])
        store.flush()
    assert store.get("a") == bytes([5])
    assert len(store.segments) <= 2


def test_a_key_can_be_deleted():
    store = Store(max_segments=1)
    store.put("a", b"1")
    store.flush()
    store.delete("a")
    store.flush()
    assert store.keys() == []

from paging import page


def ids(rows):
    return [row["id"] for row in rows]


def test_the_next_page_starts_past_the_cursor():
    rows = [{"id": number} for number in (1, 2, 3, 4)]
    assert ids(page(rows, after=2, size=2)) == [3, 4]


def test_one_call_does_not_affect_the_next():
    assert ids(page([{"id": 7, "deleted": 1}], after=0, size=5)) == []
    assert ids(page([{"id": 7}], after=0, size=5)) == [7]

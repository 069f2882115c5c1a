from crm.importer import read


def test_rows_without_an_address_are_skipped():
    rows = list(read(["email,name", " a@example.com ,Ann", ",Bo"]))
    assert rows == [{"email": "a@example.com", "name": "Ann", "phone": ""}]

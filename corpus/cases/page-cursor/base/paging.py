Row = dict[str, int]


def page(rows: list[Row], offset: int, size: int) -> list[Row]:
    return sorted(rows, key=lambda row: row["id"])[offset : offset + size]

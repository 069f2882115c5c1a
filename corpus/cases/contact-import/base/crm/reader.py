import csv
from dataclasses import dataclass


@dataclass
class Row:
    number: int
    fields: list[str]


def rows(text, after=0):
    for number, fields in enumerate(csv.reader(text.splitlines()), 1):
        fields = [field.strip() for field in fields]
        if number > after and any(fields):
            yield Row(number, fields)


def contact(row):
    if len(row.fields) != 2 or "@" not in row.fields[1]:
        return None
    return {"name": row.fields[0], "email": row.fields[1].lower()}

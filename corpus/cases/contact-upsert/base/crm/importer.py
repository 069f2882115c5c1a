import csv

from crm.contacts import save


def read(lines):
    for row in csv.DictReader(lines):
        contact = {key: (row.get(key) or "").strip() for key in ("email", "name", "phone")}
        if contact["email"]:
            yield contact


def run(cursor, tenant, lines):
    """`cursor` is in autocommit mode."""
    return [save(cursor, tenant, contact) for contact in read(lines)]

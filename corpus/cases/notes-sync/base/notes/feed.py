from dataclasses import dataclass


@dataclass
class Page:
    changes: list
    more: bool


def page(journal, after, limit):
    changes = journal.since(after)
    return Page(changes[:limit], more=len(changes) > limit)

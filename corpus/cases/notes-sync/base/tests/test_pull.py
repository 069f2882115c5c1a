from notes import feed
from notes.device import Device
from notes.journal import Journal


def pulled(journal, limit):
    device = Device(lambda after: feed.page(journal, after, limit))
    device.pull()
    return device.notes


def test_every_page_is_pulled():
    journal = Journal()
    for note in "abcde":
        journal.write(note, "x")
    assert sorted(pulled(journal, 2)) == list("abcde")

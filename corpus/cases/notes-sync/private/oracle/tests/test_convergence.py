from notes import feed
from notes.device import Device
from notes.journal import Journal


def test_no_note_is_passed_over():
    journal = Journal()
    for note, text in [("a", "1"), ("b", "1"), ("c", "1"), ("a", "2")]:
        journal.write(note, text)
    device = Device(lambda after: feed.page(journal, after, 2))
    device.pull()
    assert device.notes == {"a": "2", "b": "1", "c": "1"}

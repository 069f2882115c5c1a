from archive.page import render
from archive.threads import Message


def test_subject_is_escaped():
    assert "a &lt; b" in render(Message("a < b"))

import pytest

from rooms.schedule import Schedule, Taken
from rooms.slots import Slot


def test_double_booking():
    room = Schedule()
    room.book(Slot(60, 120))
    with pytest.raises(Taken):
        room.book(Slot(90, 150))


def test_cancel():
    room = Schedule()
    room.book(Slot(60, 120))
    room.cancel(Slot(60, 120))
    assert room.agenda() == []

from itertools import combinations, product

from rooms.schedule import Schedule, Taken
from rooms.slots import Slot

SLOTS = [Slot(a, b) for a, b in combinations(range(6), 2)]


def test_every_order_of_three_requests():
    for requests in product(SLOTS, repeat=3):
        room, held = Schedule(), []
        for slot in requests:
            free = all(o.end <= slot.start or slot.end <= o.start for o in held)
            assert room.is_free(slot) == free
            try:
                room.book(slot)
            except Taken:
                assert not free
            else:
                assert free
                held.append(slot)
        assert room.agenda() == sorted(held, key=lambda s: s.start)


def test_a_request_reads_few_bookings():
    reads = []

    class Counted(Slot):
        def __getattribute__(self, name):
            reads.append(name)
            return super().__getattribute__(name)

    room = Schedule()
    for minute in range(200):
        room.book(Counted(minute, minute + 1))
    reads.clear()
    room.book(Slot(500, 510))
    assert len(reads) < 30

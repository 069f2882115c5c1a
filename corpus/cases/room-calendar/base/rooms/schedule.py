class Taken(Exception):
    pass


class Schedule:
    """The bookings of one room."""

    def __init__(self):
        self._slots = []

    def is_free(self, slot):
        for other in self._slots:
            if other.start < slot.end and slot.start < other.end:
                return False
        return True

    def book(self, slot):
        if not self.is_free(slot):
            raise Taken(slot)
        self._slots.append(slot)

    def cancel(self, slot):
        self._slots.remove(slot)

    def agenda(self):
        return sorted(self._slots, key=lambda slot: slot.start)

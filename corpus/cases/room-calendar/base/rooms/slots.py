from dataclasses import dataclass


@dataclass(frozen=True)
class Slot:
    """From `start` up to, but not including, `end`, in minutes since the epoch."""

    start: int
    end: int

    def __post_init__(self):
        if self.end <= self.start:
            raise ValueError("a slot must end after it starts")

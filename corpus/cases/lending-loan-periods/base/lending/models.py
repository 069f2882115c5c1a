from dataclasses import dataclass, field
from datetime import date


class LendingError(Exception):
    """A request that the library refuses."""


@dataclass
class Tool:
    id: str
    name: str
    daily_fee: int
    waiting: list[str] = field(default_factory=list)


@dataclass
class Loan:
    id: int
    tool_id: str
    member_id: str
    start: date
    due: date
    returned: date | None = None


@dataclass
class Entry:
    """A line of the ledger. Positive cents add to what the member owes."""

    member_id: str
    kind: str
    cents: int
    loan_id: int | None = None

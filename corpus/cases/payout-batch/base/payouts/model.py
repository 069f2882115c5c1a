import re
from dataclasses import dataclass

KINDS = ("goods", "services", "refund")


@dataclass(frozen=True)
class Payout:
    iban: str
    cents: int
    kind: str
    reference: str

    def __post_init__(self):
        if not re.fullmatch(r"[A-Z0-9]{15,34}", self.iban):
            raise ValueError("bad IBAN")
        if not re.fullmatch(r"[A-Z0-9-]{1,18}", self.reference):
            raise ValueError("bad reference")
        if not 0 < self.cents < 10**10 or self.kind not in KINDS:
            raise ValueError("bad amount or kind")

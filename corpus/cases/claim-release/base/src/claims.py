from dataclasses import dataclass


@dataclass
class Claim:
    owner: str
    expires_at: int


def scan(claims: dict[str, Claim], now: int) -> list[tuple[str, str]]:
    """The expired claims, each with the owner that it had when it was seen."""
    return [(job, c.owner) for job, c in claims.items() if c.owner and c.expires_at <= now]


def release(claims: dict[str, Claim], job: str, scanned_owner: str) -> bool:
    claim = claims.get(job)
    if claim is None:
        return False
    if claim.owner != scanned_owner:
        return False
    del claims[job]
    return True

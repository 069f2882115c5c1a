from claims import Claim, release, scan


def test_an_expired_ownerless_claim_is_released():
    claims = {"a": Claim("", 5)}
    [(job, owner)] = scan(claims, now=10)
    assert release(claims, job, owner)
    assert claims == {}


def test_an_ownerless_claim_taken_since_the_scan_is_kept():
    claims = {"a": Claim("", 5)}
    [(job, owner)] = scan(claims, now=10)
    claims["a"] = Claim("w2", 99)
    assert not release(claims, job, owner)
    assert claims["a"].owner == "w2"

from claims import Claim, scan


def test_only_expired_claims_are_listed():
    claims = {"a": Claim("w1", 5), "b": Claim("w2", 50)}
    assert scan(claims, now=10) == [("a", "w1")]

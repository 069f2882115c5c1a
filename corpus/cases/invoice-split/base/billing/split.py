def split(cents, key):
    """Divide `cents` by an AllocationKey. A credit note has a negative amount."""
    whole = sum(key.weights)
    if whole == 0:
        raise ValueError("someone has to pay")
    shares = {}
    for centre, weight in zip(key.centres, key.weights):
        if weight == 0:
            shares[centre] = 0
            continue
        shares[centre] = cents * weight // whole
        last = centre
    shares[last] += cents - sum(shares.values())
    return shares

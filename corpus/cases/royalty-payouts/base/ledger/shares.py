def split(cents, weights):
    """Each payee with their share. The shares add up to `cents`."""
    total = sum(weights.values())
    if cents <= 0 or total <= 0:
        raise ValueError("nothing to share")
    amounts = [cents * weight // total for weight in weights.values()]
    amounts[0] += cents - sum(amounts)
    return zip(weights, amounts)

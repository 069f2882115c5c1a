from shop.postage import postage


def total(items):
    """The price in cents of `items`, each a pair of cents and grams."""
    return sum(cents for cents, _ in items) + postage(sum(grams for _, grams in items))

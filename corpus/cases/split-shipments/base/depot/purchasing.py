from depot.planning import positions


def shopping_list(depot, targets):
    """What to buy to bring each article up to its target."""
    position = positions(depot)
    return {sku: target - position[sku] for sku, target in targets.items() if position[sku] < target}

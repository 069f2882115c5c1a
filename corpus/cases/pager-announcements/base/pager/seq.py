def chunks(items, size):
    """Consecutive slices of at most `size` items."""
    return [items[at : at + size] for at in range(0, len(items), size)]

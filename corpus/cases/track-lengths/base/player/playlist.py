from player.clock import running_time


def summary(tracks):
    """A playlist's footer. Each track is a title and a length in whole seconds."""
    return f"Total: {running_time(sum(length for _, length in tracks))}"

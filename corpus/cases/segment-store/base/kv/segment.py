class Segment:
    """An immutable run of entries, in key order."""

    def __init__(self, entries):
        self.entries = dict(sorted(entries.items()))

    def __len__(self):
        return len(self.entries)


def overlay(layers):
    """The contents of `layers`, which are given oldest first."""
    view = {}
    for layer in layers:
        view.update(layer)
    return {key: value for key, value in view.items() if value is not None}


def merge(segments):
    return Segment(overlay(segment.entries for segment in segments))

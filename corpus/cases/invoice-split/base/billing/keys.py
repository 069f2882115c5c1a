class AllocationKey:
    """How a cost is divided: whole-number weights by cost centre."""

    def __init__(self, weights):
        if any(type(w) is not int or w < 0 for w in weights.values()):
            raise ValueError("weights are whole numbers, zero or more")
        if not any(weights.values()):
            raise ValueError("someone has to pay")
        self._rows = tuple(sorted(weights.items()))

    @property
    def centres(self):
        return [centre for centre, _ in self._rows]

    @property
    def weights(self):
        return [weight for _, weight in self._rows]

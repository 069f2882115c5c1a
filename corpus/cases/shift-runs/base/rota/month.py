SHIFTS = {"E": "early", "L": "late", "N": "night", ".": None}


def parse(row):
    """One shift name, or None for a day off, for each day from the 1st."""
    return [SHIFTS[letter] for letter in row]

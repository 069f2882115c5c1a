def lines(days):
    return [f"{day}: {shift}" for day, shift in enumerate(days, 1) if shift]

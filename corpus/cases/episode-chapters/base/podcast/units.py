import re

_CLOCK = re.compile(r"(?:([0-9]+):(?=[0-9]{2}:))?([0-5]?[0-9]):([0-5][0-9])")


def megabytes(size):
    return f"{size / 1_000_000:.1f} MB"


def running_time(text):
    """Seconds in `M:SS` or `H:MM:SS`, or None if the text is neither."""
    match = _CLOCK.fullmatch(text)
    if not match:
        return None
    hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return hours * 3600 + minutes * 60 + seconds

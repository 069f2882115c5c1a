def parse(text):
    """Read lines of `target: dependency...`. A target may have several lines.

    A name with no line of its own is a source file, and has no entry.
    """
    rules = {}
    for line in text.splitlines():
        if line.strip():
            target, _, needs = line.partition(":")
            rules.setdefault(target.strip(), []).extend(needs.split())
    return rules

MAX_RECIPIENTS = 20
MAX_BODY = 80


def frame(recipients, body):
    """One request. Each is decoded and displayed on its own."""
    data = body.encode("utf-8")
    if len(recipients) > MAX_RECIPIENTS or len(data) > MAX_BODY:
        raise ValueError("too large for the gateway")
    return ",".join(recipients).encode("ascii") + b"\n" + data

def record(payout):
    return f"P{payout.iban:<34}{payout.cents:010d}{payout.reference:<18}"


def render(day, payouts):
    if not 0 < len(payouts) < 10_000:
        raise ValueError("a batch has 1 to 9,999 payouts")
    lines = [f"H02{day:%y%m%d}"]
    lines += [record(payout) for payout in payouts]
    lines.append(f"T{len(payouts):04d}{sum(p.cents for p in payouts):014d}")
    return "".join(line + "\r\n" for line in lines)

"""All amounts are whole cents."""


def late_fee(tool, loan, today):
    return max(0, (today - loan.due).days) * tool.daily_fee


def money(cents):
    return f"${cents // 100}.{cents % 100:02d}"

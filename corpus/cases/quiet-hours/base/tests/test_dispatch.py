from datetime import datetime

from reminders.dispatch import run
from reminders.model import Reminder


def test_sent_once():
    noon, sent = datetime(2025, 5, 6, 12), []
    queue = [Reminder("+15550100", "Friday at 12", noon)]
    for _ in range(2):
        run(queue, noon, lambda *message: sent.append(message))
    assert len(sent) == 1

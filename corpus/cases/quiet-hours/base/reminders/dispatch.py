from reminders import settings


def run(queue, now, send):
    for reminder in queue:
        if reminder.sent or reminder.due > now:
            continue
        send(reminder.phone, f"{reminder.text} - {settings.SIGNATURE}")
        reminder.sent = True

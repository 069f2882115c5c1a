from dataclasses import dataclass
from datetime import datetime


@dataclass
class Reminder:
    phone: str
    text: str
    due: datetime
    sent: bool = False

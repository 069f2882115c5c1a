from dataclasses import dataclass, field


@dataclass(eq=False, repr=False)
class Message:
    subject: str
    replies: list = field(default_factory=list)


def walk(root):
    """Every message of a thread, level by level."""
    found = [root]
    for message in found:
        found.extend(message.replies)
    return found

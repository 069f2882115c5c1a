from pager.gateway import MAX_RECIPIENTS, frame
from pager.seq import chunks


def announce(recipients, text):
    return [frame(group, text) for group in chunks(recipients, MAX_RECIPIENTS)]

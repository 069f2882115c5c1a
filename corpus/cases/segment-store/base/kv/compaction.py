from kv.segment import merge


def compact(segments, limit):
    if len(segments) <= limit:
        return segments
    return [merge(segments)]

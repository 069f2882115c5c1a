from kv.compaction import compact
from kv.segment import Segment, overlay


class Store:
    def __init__(self, max_segments=4):
        self.max_segments = max_segments
        self.buffer = {}
        self.segments = []

    def put(self, key, value):
        self.buffer[key] = bytes(value)

    def delete(self, key):
        self.buffer[key] = None

    def _layers(self):
        return [segment.entries for segment in self.segments] + [self.buffer]

    def get(self, key):
        for layer in reversed(self._layers()):
            if key in layer:
                return layer[key]
        return None

    def keys(self):
        return sorted(overlay(self._layers()))

    def flush(self):
        if self.buffer:
            self.segments = compact([*self.segments, Segment(self.buffer)], self.max_segments)
            self.buffer = {}

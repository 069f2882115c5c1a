class BenchScale:
    def __init__(self, port):
        self._port = port

    def grams(self):
        self._port.write(b"W\r")
        return int(self._port.readline())

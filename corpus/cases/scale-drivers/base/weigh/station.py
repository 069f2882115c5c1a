from weigh.bench import BenchScale


class Station:
    def __init__(self, config, port):
        self._scale = BenchScale(port)
        self._tare = config.get("tare", 0)

    def net_grams(self):
        return self._scale.grams() - self._tare

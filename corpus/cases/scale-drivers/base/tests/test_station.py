from unittest.mock import Mock

from weigh.station import Station


def test_tare():
    port = Mock(readline=lambda: b"1250\r\n")
    assert Station({"tare": 50}, port).net_grams() == 1200

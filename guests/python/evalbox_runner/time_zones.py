"""Gives `zoneinfo` the time zone data that a Linux system has."""

import io
import sys
import zoneinfo
from importlib import resources
from typing import IO


def install() -> None:
    package = resources.files("tzdata")
    names = package.joinpath("zones").read_text().split()
    zones = {name: package.joinpath("zoneinfo", name).read_bytes() for name in names}
    for name in [name for name in sys.modules if name.partition(".")[0] == "tzdata"]:
        del sys.modules[name]
    common = vars(zoneinfo)["_common"]
    from_package = common.load_tzdata

    def load_tzdata(key: str) -> IO[bytes]:
        return io.BytesIO(zones[key]) if key in zones else from_package(key)

    common.load_tzdata = load_tzdata
    vars(zoneinfo)["available_timezones"] = lambda: set(zones)

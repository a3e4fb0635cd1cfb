"""Gives `zoneinfo`, dateutil and pytz the time zones that were built in. A zone is unpacked when a call asks for it."""

import importlib
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from io import BytesIO
from typing import Any

from sandgate_boot import importer

from .._tzif import with_first_version

_NO_DATA = "The machine that built this plugin had no time zones; run `.venv/bin/pip install tzdata`, and build again."

_packed: dict[str, bytes] = {}


def provide(zones: dict[str, bytes]) -> None:
    _packed.update(zones)
    importer.after_import |= {
        "zoneinfo": _fit_zoneinfo,
        "dateutil.tz": _fit_dateutil,
        "dateutil._tzdata_impl": _fit_dateutil_loader,
        "dateutil.zoneinfo": _fit_dateutil_archive,
        "pytz": _fit_pytz,
    }


def _read(name: str) -> bytes:
    if not _packed:
        raise RuntimeError(_NO_DATA)
    return zlib.decompress(_packed[name])


def _open_for_old_reader(name: str) -> BytesIO:
    return BytesIO(with_first_version(_read(name)))


def _fit_zoneinfo(zoneinfo: Any) -> None:
    def load_tzdata(key: str) -> BytesIO:
        try:
            return BytesIO(_read(key))
        except KeyError:
            raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}") from None

    zoneinfo.reset_tzpath([])
    zoneinfo._common.load_tzdata = load_tzdata
    zoneinfo.available_timezones = lambda: set(_packed)


def _fit_dateutil(_tz: Any) -> None:
    """With no folder to search, `gettz` turns to its loader, or in version 2 to its archive."""
    search = sys.modules["dateutil.tz.tz"]
    search.TZFILES.clear()
    if _is_dateutil_2():
        search.TZPATHS.clear()
        importlib.import_module("dateutil.zoneinfo")


def _is_dateutil_2() -> bool:
    return "dateutil._tzdata_impl" not in sys.modules


def _fit_dateutil_loader(loader: Any) -> None:
    def load_tzdata(key: str) -> BytesIO:
        try:
            return BytesIO(_read(key))
        except KeyError:
            raise loader.TZFileNotFound("Time zone not found: %s", zone_key=key) from None

    loader._load_tzdata = load_tzdata
    loader._load_tzdata_keys = lambda: list(_packed)


def _fit_dateutil_archive(module: Any) -> None:
    if not _is_dateutil_2():
        return
    archive = module.ZoneInfoFile()
    archive.zones = _Zones(module.tzfile)
    module.get_zonefile_instance = lambda new_instance=False: archive
    module._CLASS_ZONE_INSTANCE[:] = [archive]


class _Zones(Mapping[str, object]):
    def __init__(self, parse: Callable[[BytesIO, str], object]) -> None:
        self._parse = parse

    def __getitem__(self, name: str) -> object:
        return self._parse(_open_for_old_reader(name.replace(" ", "_")), name)

    def __iter__(self) -> Iterator[str]:
        return iter(_packed)

    def __len__(self) -> int:
        return len(_packed)


def _fit_pytz(pytz: Any) -> None:
    open_file = pytz.open_resource
    pytz.open_resource = lambda name: open_file(name) if "." in name else _open_for_old_reader(name)
    pytz.resource_exists = lambda name: name in _packed or not _packed
    # Otherwise the first use in each call checks every zone.
    len(pytz.all_timezones_set)

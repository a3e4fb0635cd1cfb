"""Time zone files, as RFC 8536 describes them."""

import re
import struct
from datetime import date

_HEADER = struct.Struct(">20x6l")
_TYPE = struct.Struct(">lBB")
_EARLIEST, _LAST_YEAR = -(2**31), 2037
_ZONE = r"<?((?<=<)[^>]+|[A-Za-z]+)>?([-+\d:]*)"
_CHANGE = r",M(\d+)\.(\d)\.(\d)/?([-+\d:]*)"
_RULE = re.compile(_ZONE * 2 + _CHANGE * 2)


def with_first_version(data: bytes) -> bytes:
    """dateutil 2 and pytz read only the format's first version, which a "slim" file leaves empty."""
    if data[4] == 0 or _HEADER.unpack_from(data) != (0, 0, 0, 0, 1, 1):
        return data
    at = _HEADER.size + _TYPE.size + 1
    *_, count, type_count, name_bytes = _HEADER.unpack_from(data, at)
    *times, indexes, types, names = struct.unpack_from(
        f">{count}q{count}s{type_count * _TYPE.size}s{name_bytes}s", data, at + _HEADER.size
    )
    changes = list(zip(times, indexes, strict=True))
    if rule := _RULE.fullmatch(data.rsplit(b"\n", 2)[1].decode()):
        fields = rule.groups()
        standard = -_seconds(fields[1])
        summer = -_seconds(fields[3]) if fields[3] else standard + 3600
        for offset, is_summer, name in ((standard, False, fields[0]), (summer, True, fields[2])):
            types += _TYPE.pack(offset, is_summer, len(names))
            names += name.encode() + b"\0"
        last = max(times, default=0)
        later = [
            (_local_time(year, *change) - before, index)
            for year in range(1969 + last // (366 * 86400), _LAST_YEAR + 1)
            for change, before, index in ((fields[4:8], standard, type_count + 1), (fields[8:], summer, type_count))
        ]
        changes += sorted(change for change in later if change[0] > last)
    early = [(_EARLIEST, index) for time, index in changes if time <= _EARLIEST]
    changes = early[-1:] + [change for change in changes if _EARLIEST < change[0] < -_EARLIEST]
    header = b"TZif" + _HEADER.pack(0, 0, 0, len(changes), len(types) // _TYPE.size, len(names))[4:]
    table = struct.pack(f">{len(changes)}l", *(time for time, _ in changes)) + bytes(index for _, index in changes)
    return bytes(header + table + types + names)


def _seconds(text: str) -> int:
    size = sum(int(part) * unit for part, unit in zip(text.lstrip("+-").split(":"), (3600, 60, 1), strict=False))
    return -size if text.startswith("-") else size


def _local_time(year: int, month: str, week: str, weekday: str, time: str) -> int:
    """Week 5 is the month's last, and day 0 is Sunday."""
    first = date(year, int(month), 1).toordinal()
    day = first + (int(weekday) - first) % 7 + 7 * (int(week) - 1)
    if date.fromordinal(day).month != int(month):
        day -= 7
    return (day - date(1970, 1, 1).toordinal()) * 86400 + _seconds(time or "2")

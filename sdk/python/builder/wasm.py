"""As much of the binary formats of modules and components as a snapshot needs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

Section = tuple[int, bytes]

# The sections of a module.
TYPE, IMPORT, FUNCTION, MEMORY, EXPORT, CODE, DATA, DATA_COUNT = 1, 2, 3, 5, 7, 10, 11, 12
# The sections of a component.
CORE_MODULE, CORE_INSTANCE, ALIAS, COMPONENT_TYPE, CANON, COMPONENT_IMPORT, COMPONENT_EXPORT = 1, 2, 6, 7, 8, 10, 11

MODULE_HEADER = b"\0asm\1\0\0\0"
PAGE = 65536


class Unfamiliar(Exception):
    """The component is not laid out as componentize-py is known to do it."""


class Reader:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def take(self, count: int) -> bytes:
        self.at += count
        return self.data[self.at - count : self.at]

    def byte(self) -> int:
        return self.take(1)[0]

    def number(self) -> int:
        value = shift = 0
        while (byte := self.byte()) & 128:
            value, shift = value | (byte & 127) << shift, shift + 7
        return value | byte << shift

    def sized(self) -> bytes:
        return self.take(self.number())

    def items(self) -> range:
        return range(self.number())


def number(value: int) -> bytes:
    """A number that is not negative, in a form that reads the same as signed and as unsigned."""
    return bytes([value]) if value < 64 else bytes([value & 127 | 128]) + number(value >> 7)


def sized(data: bytes) -> bytes:
    return number(len(data)) + data


def vector(*items: bytes) -> bytes:
    return number(len(items)) + b"".join(items)


def split(binary: bytes) -> list[Section]:
    reader, sections = Reader(binary, len(MODULE_HEADER)), []
    while reader.at < len(binary):
        sections.append((reader.byte(), reader.sized()))
    return sections


def join(header: bytes, sections: Iterable[Section]) -> bytes:
    return header[: len(MODULE_HEADER)] + b"".join(bytes([kind]) + sized(body) for kind, body in sections)


def exports(module: bytes) -> set[bytes]:
    reader, names = Reader(dict(split(module)).get(EXPORT, b"\0")), set()
    for _ in reader.items():
        names.add(reader.sized())
        reader.byte(), reader.number()
    return names


@dataclass
class Prefix:
    """A component up to its first lifted function: all of it is instantiated, and nothing is exported."""

    sections: list[Section] = field(default_factory=list)
    modules: list[bytes] = field(default_factory=list)
    # For each core instance, its module's index, unless it only gathers exports.
    instances: list[int | None] = field(default_factory=list)
    core_functions: int = 0
    functions: int = 0
    types: int = 0

    @classmethod
    def of(cls, component: bytes) -> "Prefix":
        prefix = cls()
        readers = {
            CORE_INSTANCE: prefix._instance,
            ALIAS: prefix._alias,
            CANON: prefix._canon,
            COMPONENT_IMPORT: prefix._import,
        }
        for kind, body in split(component):
            reader = Reader(body)
            if kind == CANON and body[1] == 0:
                return prefix
            if kind == CORE_MODULE:
                prefix.modules.append(body)
            elif kind == COMPONENT_TYPE:
                prefix.types += reader.number()
            elif kind in readers:
                for _ in reader.items():
                    readers[kind](reader)
            elif kind:
                raise Unfamiliar(f"it has a section of kind {kind}")
            prefix.sections.append((kind, body))
        raise Unfamiliar("it lifts no function")

    def instance_with(self, *names: bytes) -> int:
        """The first core instance whose module exports all of these."""
        for index, module in enumerate(self.instances):
            if module is not None and exports(self.modules[module]).issuperset(names):
                return index
        raise Unfamiliar(f"no module exports {names[0].decode()}")

    def _instance(self, reader: Reader) -> None:
        self.instances.append(None if reader.byte() else reader.number())
        for _ in reader.items():
            reader.sized(), reader.byte(), reader.number()

    def _alias(self, reader: Reader) -> None:
        sort = reader.byte()
        self.core_functions += sort == 0 and reader.byte() == 0
        self.functions += sort == 1
        self.types += sort == 3
        is_outer, _ = reader.byte() == 2, reader.number()
        reader.number() if is_outer else reader.sized()

    def _canon(self, reader: Reader) -> None:
        self.core_functions += 1
        match reader.byte():
            case 1:  # lower
                reader.byte(), reader.number()
                for _ in reader.items():
                    if reader.byte() in (3, 4, 5, 7):  # the options that name a memory or a function
                        reader.number()
            case 2 | 3 | 4:  # resource.new, drop and rep
                reader.number()
            case other:
                raise Unfamiliar(f"it has a built-in of kind {other}")

    def _import(self, reader: Reader) -> None:
        reader.byte(), reader.sized()
        if reader.byte() != 5:
            raise Unfamiliar("it imports something other than an interface")
        reader.number()

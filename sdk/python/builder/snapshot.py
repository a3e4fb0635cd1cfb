"""Adds a plugin to an interpreter that is already built.

componentize-py compiles the interpreter to machine code in each run, only to import the plugin and keep the memory.
The gateway can do the same and caches its machine code. It runs `recorder`, and `with_memory` makes the result.
"""

import itertools

from . import wasm
from .wasm import number, sized, vector

TOOL = "record"
# The recorder's folder, as it sees it, and the file that it leaves there.
WORK, MEMORY_FILE = "work", "memory"

_I32 = b"\x7f"
# Module, name, and the numbers of parameters and results.
_IMPORTS = [
    (b"python", b"PyGILState_Ensure", 0, 1),
    (b"python", b"PyGILState_Release", 1, 0),
    (b"python", b"PyRun_SimpleString", 1, 1),
    (b"libc", b"malloc", 1, 1),
    (b"libc", b"fopen", 2, 1),
    (b"libc", b"fwrite", 4, 1),
    (b"libc", b"fclose", 1, 1),
    (b"libc", b"__wasilibc_reset_preopens", 0, 0),
    (b"adapter", b"reset_adapter_state", 0, 0),
]
_BLOCK = 512


def recorder(interpreter: bytes) -> bytes:
    """The interpreter with one tool in place of its exports, which imports the plugin and writes the memory out."""
    prefix = wasm.Prefix.of(interpreter)
    wanted = {b"main": [b"memory"]}
    for module, name, *_ in _IMPORTS:
        wanted.setdefault(module, []).append(name)
    arguments = [sized(module) + b"\x12" + number(prefix.instance_with(*names)) for module, names in wanted.items()]
    tool = sized(TOOL.encode())
    added = [
        (wasm.CORE_MODULE, _recording_module()),
        (wasm.CORE_INSTANCE, vector(b"\0" + number(len(prefix.modules)) + vector(*arguments))),
        (wasm.ALIAS, vector(b"\0\0\1" + number(len(prefix.instances)) + tool)),
        (wasm.COMPONENT_TYPE, vector(b"\x40\0\1\0")),  # func()
        (wasm.CANON, vector(b"\0\0" + number(prefix.core_functions) + vector() + number(prefix.types))),
        (wasm.COMPONENT_EXPORT, vector(b"\0" + tool + b"\1" + number(prefix.functions) + b"\0")),
    ]
    return wasm.join(interpreter, prefix.sections + added)


def with_memory(interpreter: bytes, memory: bytes) -> bytes:
    """The interpreter, starting from `memory`. Only the small module that defines the memory changes."""
    sections = wasm.split(interpreter)
    index = next(index for index, (kind, _) in enumerate(sections) if kind == wasm.CORE_MODULE)
    module = sections[index][1]
    changed = {wasm.MEMORY: vector(b"\0" + number(len(memory) // wasm.PAGE)), wasm.DATA: vector(*_segments(memory))}
    parts = wasm.split(module)
    if not changed.keys() <= dict(parts).keys() or wasm.DATA_COUNT in dict(parts):
        raise wasm.Unfamiliar("its first module is not the memory's")
    sections[index] = wasm.CORE_MODULE, wasm.join(module, [(kind, changed.get(kind, body)) for kind, body in parts])
    return wasm.join(interpreter, sections)


def _segments(memory: bytes) -> list[bytes]:
    zeros, segments = bytes(_BLOCK), []
    for is_empty, run in itertools.groupby(range(0, len(memory), _BLOCK), lambda at: memory.startswith(zeros, at)):
        if not is_empty:
            starts = list(run)
            segments.append(b"\0" + _const(starts[0]) + b"\x0b" + sized(memory[starts[0] : starts[-1] + _BLOCK]))
    return segments


def _const(value: int) -> bytes:
    return b"\x41" + number(value)


def _call(name: bytes, *arguments: bytes) -> bytes:
    return b"".join(arguments) + b"\x10" + number([each[1] for each in _IMPORTS].index(name))


def _recording_module() -> bytes:
    texts = [f"__import__('sandgate_boot').load('/{WORK}')\0", f"/{WORK}/{MEMORY_FILE}\0", "w\0"]
    data = "".join(texts).encode()
    (text, set_text), (lock, set_lock), (size, set_size), (file, set_file) = (
        (b"\x20" + number(local), b"\x21" + number(local)) for local in range(4)
    )
    add, multiply, differs, trap_if = b"\x6a", b"\x6c", b"\x47", b"\x04\x40\x00\x0b"
    memory_size, memory_grow, memory_init, memory_copy = b"\x3f\0", b"\x40\0", b"\xfc\x08\0\0", b"\xfc\x0a\0\0"
    program, path, mode = (text + _const(len("".join(texts[:index]))) + add for index in range(3))
    steps = [
        _call(b"malloc", _const(len(data))) + set_text,
        text + _const(0) + _const(len(data)) + memory_init,
        _call(b"PyGILState_Ensure") + set_lock,
        _call(b"PyRun_SimpleString", program) + trap_if,
        _call(b"PyGILState_Release", lock),
        # As componentize-py does: forget the handles of this host.
        _call(b"reset_adapter_state") + _call(b"__wasilibc_reset_preopens"),
        # Opening a file takes new ones, so what is written is a copy from before, in the upper half.
        memory_size + memory_grow + _const(wasm.PAGE) + multiply + set_size,
        size + _const(0) + size + memory_copy,
        _call(b"fopen", path, mode) + set_file,
        _call(b"fwrite", size, _const(1), size, file) + size + differs + trap_if,
        _call(b"fclose", file) + trap_if,
    ]
    signatures = [each[2:] for each in _IMPORTS] + [(0, 0)]
    types = [b"\x60" + sized(_I32 * parameters) + sized(_I32 * results) for parameters, results in signatures]
    imports = [sized(each[0]) + sized(each[1]) + b"\0" + number(index) for index, each in enumerate(_IMPORTS)]
    own = number(len(_IMPORTS))
    sections = [
        (wasm.TYPE, vector(*types)),
        (wasm.IMPORT, vector(*imports, sized(b"main") + sized(b"memory") + b"\2\0\0")),
        (wasm.FUNCTION, vector(own)),
        (wasm.EXPORT, vector(sized(TOOL.encode()) + b"\0" + own)),
        (wasm.DATA_COUNT, number(1)),
        (wasm.CODE, vector(sized(vector(number(4) + _I32) + b"".join(steps) + b"\x0b"))),
        (wasm.DATA, vector(b"\1" + sized(data))),
    ]
    return wasm.join(wasm.MODULE_HEADER, sections)

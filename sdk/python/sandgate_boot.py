"""The root from which componentize-py builds: an interpreter with the standard library in memory, and no plugin yet.

It depends on nothing else in the SDK, so one build of it serves every plugin of a kind. `load` adds the plugin.
"""

import gc
import importlib
import marshal
import os
import random
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NoReturn

# For each module: its file's name, and its compressed bytecode or source.
Archive = dict[str, tuple[str, bytes]]

# The first folder on componentize-py's path.
_STAGE = "/0"
# These need a screen, a terminal or processes, or are tools and not libraries.
_LEFT_OUT = {"__phello__", "_pyrepl", "antigravity", "curses", "ensurepip", "idlelib", "pydoc_data", "test"}
_LEFT_OUT |= {"tkinter", "turtle", "turtledemo", "venv"}


class Importer:
    """Takes the place of the finder that searches folders, which it consults only during the build."""

    def __init__(self, stdlib: Archive) -> None:
        self.is_building = True
        self.stdlib = stdlib
        self.carried: Archive = {}
        # Each module that exists only as machine code, and its package's name.
        self.native: dict[str, str] = {}
        self.after_import: dict[str, Callable[[Any], None]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self.stdlib:
            spec: ModuleSpec | None = _Stored(*self.stdlib[name], is_source=False).spec(name)
        elif self.is_building:
            spec = None if name in self.native else PathFinder.find_spec(name, path, target)
        else:
            spec = _Stored(*self.carried[name], is_source=True).spec(name) if name in self.carried else None
        if spec and spec.loader and name in self.after_import:
            loader: Any = _Followed(spec.loader, self.after_import[name])
            spec.loader = loader
        return spec

    def find_distributions(self, *args: Any, **options: Any) -> Any:
        return PathFinder.find_distributions(*args, **options) if self.is_building else ()


class _Stored:
    def __init__(self, file: str, packed: bytes, *, is_source: bool) -> None:
        self.file, self.packed, self.is_source = file, packed, is_source

    def spec(self, name: str) -> ModuleSpec:
        loader: Any = self
        spec = ModuleSpec(name, loader, origin=self.file, is_package=self.file.endswith("/__init__.py"))
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        stored = zlib.decompress(self.packed)
        exec(compile(stored, self.file, "exec") if self.is_source else marshal.loads(stored), vars(module))


class _Followed:
    def __init__(self, loader: Any, then: Callable[[Any], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        self._then(module)


class _Export:
    """componentize-py makes its exports before there is a plugin, and looks their methods up in each call."""

    target: object = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)


Skill = Policy = Translator = _Export


def load(work: str) -> None:
    """Imports the plugin that `plan` in the folder `work` describes, and leaves what its author should read there."""
    with open(f"{work}/plan", "rb") as file:
        plan = marshal.load(file)
    sys.path[:], sys.pycache_prefix = plan["path"], plan["bytecode"]
    sys.dont_write_bytecode = plan["bytecode"] is None
    sys.path_importer_cache.clear()
    importer.native = plan["native"]
    random.seed()
    bindings = vars(sys.modules["componentize_py_runtime"])
    call_import, bindings["call_import"] = bindings["call_import"], _no_host
    _Export.target = importlib.import_module("sandgate._exports.loading").load(plan, f"{work}/report")
    bindings["call_import"] = call_import
    importer.carried, importer.is_building = plan["carried"], False
    # A collection during a call would write to every object, and so copy pages that instances otherwise share.
    gc.collect()
    gc.freeze()


def _no_host(*_args: object) -> NoReturn:
    raise RuntimeError("A module's top level runs when the plugin is built; call the host from a function.")


def _modules(folder: str, package: str = "") -> Iterator[tuple[str, str]]:
    for entry in sorted(os.listdir(folder)):
        stem = entry.removesuffix(".py")
        if not stem.replace("-", "_").isidentifier() or package + stem in _LEFT_OUT:
            continue
        if stem != entry:
            yield package[:-1] if stem == "__init__" else package + stem, f"{folder}/{entry}"
        elif os.path.isfile(f"{folder}/{entry}/__init__.py"):
            yield from _modules(f"{folder}/{entry}", f"{package}{entry}.")


def _compile_stdlib() -> Archive:
    archive = {}
    for name, path in _modules("/python"):
        with open(path, "rb") as file:
            archive[name] = path, zlib.compress(marshal.dumps(compile(file.read(), path, "exec")))
    return archive


def _seed(a: Any = None, version: int = 2) -> None:
    _own_seed(int.from_bytes(os.urandom(32)) if a is None else a, version)


# componentize-py seeds `random` in each instance. Left to itself, that asks the host for 2,496 bytes, which costs as
# much as the rest of a small call.
_own_seed, random.seed = random.seed, _seed

importer = Importer(_compile_stdlib())
for _binding, _ in _modules("/world"):
    importlib.import_module(_binding)
sys.meta_path[:] = [importer if finder is PathFinder else finder for finder in sys.meta_path]
if os.path.exists(f"{_STAGE}/plan"):
    load(_STAGE)

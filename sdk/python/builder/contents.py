"""What a component carries for later: the modules that a call may import, and the time zones."""

import ast
import os
import re
import sys
import zlib
import zoneinfo
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

NATIVE_SUFFIXES = (".so", ".pyd")


@dataclass
class Modules:
    """All that `plugin.py` names in an import, however deep in a function, and what those packages require.

    Other files of the project stay out, because a component is handed to others.
    """

    project: Path
    sites: list[Path]
    # For each module: its file's name, and its compressed source.
    carried: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    # Each module that exists only as machine code, and its package's name.
    native: dict[str, str] = field(default_factory=dict)
    # Whether there is an extension for WebAssembly, or further WIT, which only componentize-py can link.
    needs_linking: bool = False

    def gather(self) -> None:
        installed = list(metadata.distributions(path=list(map(str, self.sites))))
        by_name = {_normal(re.split(r"-\d", folder)[0]): each for each in installed if (folder := _own_folder(each))}
        tops = {name: _top_names(each) for name, each in by_name.items()}
        pending, seen = ["plugin"], {"sandgate", *sys.stdlib_module_names}
        while pending:
            if (top := pending.pop()) in seen:
                continue
            seen.add(top)
            if own := self._add(self.project, top, top):
                pending += (name for file in own for name in _imports(file))
            owners = [name for name in by_name if top in tops[name]]
            if not any(file.name == "__init__.py" or file.parent == self.project for file in own):
                for site in self.sites:
                    self._add(site, top, by_name[owners[0]].name if owners else top)
                for owner in owners:
                    pending += (name for needed in _required(by_name[owner]) for name in tops.get(needed, ()))

    def _add(self, root: Path, top: str, package: str) -> list[Path]:
        """Returns the sources that it found."""
        files = [*root.glob(f"{top}.*"), *_walk(root / top)]
        sources = [file for file in files if file.suffix == ".py" and "." not in file.stem]
        shown = "/project" if root == self.project else "/packages"
        for file in sources:
            path = file.relative_to(root)
            name = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
            self.carried.setdefault(name, (f"{shown}/{path.as_posix()}", zlib.compress(file.read_bytes(), 1)))
            for parent in path.parents[:-1]:
                if not (root / parent / "__init__.py").exists():
                    namespace = f"{shown}/{parent.as_posix()}/__init__.py", zlib.compress(b"")
                    self.carried.setdefault(".".join(parent.parts), namespace)
        for file in files:
            self.needs_linking |= file.name == "componentize-py.toml"
            if file.suffix in NATIVE_SUFFIXES:
                with file.open("rb") as binary:
                    is_wasm = binary.read(4) == b"\0asm"
                self.needs_linking |= is_wasm
                name = ".".join([*file.relative_to(root).parts[:-1], file.name.partition(".")[0]])
                if not is_wasm and name.removesuffix(".__init__") not in self.carried:
                    self.native[name] = package
        return sources


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name.isidentifier() and name not in ("__pycache__", "tests"))
        yield from (Path(parent, name) for name in sorted(files))


def _imports(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        # The component's Python is the judge of that, and may be newer.
        yield from re.findall(r"(?m)^\s*(?:from|import) +(\w+)", file.read_text(errors="replace"))
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name.partition(".")[0] for alias in names)
            case ast.ImportFrom(str(name), _, 0) | ast.Call(
                ast.Name("import_module") | ast.Attribute(_, "import_module"), [ast.Constant(str(name)), *_]
            ) if (top := name.partition(".")[0]).isidentifier():
                yield top


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _recorded(distribution: metadata.Distribution) -> set[str]:
    """The names in `site-packages` that it installed. `Distribution.files` is too slow for a large environment."""
    return set(re.findall(r"(?m)^[^/,\n]+", distribution.read_text("RECORD") or ""))


def _own_folder(distribution: metadata.Distribution) -> str | None:
    return next((name for name in _recorded(distribution) if name.endswith(".dist-info")), None)


def _top_names(distribution: metadata.Distribution) -> set[str]:
    names = {name for name in _recorded(distribution) if "." not in name or name.endswith((".py", *NATIVE_SUFFIXES))}
    return {name.partition(".")[0] for name in names} - {"__pycache__"}


def _required(distribution: metadata.Distribution) -> list[str]:
    always = (each for each in distribution.requires or () if not re.search(r"\bextra\s*==", each))
    return [_normal(re.split(r"[^\w.-]", each)[0]) for each in always]


def time_zones(sites: list[Path]) -> dict[str, bytes]:
    """The compressed TZif file of each zone: from the `tzdata` package if it is installed, else from this machine."""
    for folder in [*(site / "tzdata" / "zoneinfo" for site in sites), *map(Path, zoneinfo.TZPATH)]:
        zones, packed = {}, dict[bytes, bytes]()
        for parent, folders, files in os.walk(folder):
            folders[:] = sorted(set(folders) - {"posix", "right"})
            for file in (Path(parent, name) for name in sorted(set(files) - {"localtime", "posixrules"})):
                if file.is_file() and (data := file.read_bytes()).startswith(b"TZif"):
                    packed[data] = packed.get(data) or zlib.compress(data)
                    zones[file.relative_to(folder).as_posix()] = packed[data]
        if zones:
            return zones
    return {}

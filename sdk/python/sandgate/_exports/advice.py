"""Says what to do about the errors that Python has only inside a component."""

import sys
from collections.abc import Iterator

from sandgate_boot import importer


def on(error: BaseException) -> str | None:
    if isinstance(error, FileNotFoundError) and not importer.is_building and _is_own(str(error.filename)):
        return "A plugin has its own files only while it is built: import or read this at the top of plugin.py."
    if not isinstance(error, ImportError):
        return None
    # Packages wrap the failure of their extension in errors of their own.
    for cause in _chain(error):
        if isinstance(cause, ImportError):
            for name in (cause.name, f"{cause.name}.{getattr(cause, 'name_from', '')}"):
                if name in importer.native:
                    return f"{native(importer.native[name])} Use a package in pure Python, or one built for WASI."
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return None
    if error.name.partition(".")[0] in sys.stdlib_module_names:
        return f"Python for WebAssembly has no `{error.name}`."
    if importer.is_building:
        return "Install its package with `.venv/bin/pip install`, and build again."
    return f"It was not built in: install it in .venv, write `import {error.name}` in plugin.py, and build again."


def native(package: str) -> str:
    return f"The package {package} has native code, which cannot run in a WebAssembly plugin."


def _is_own(file: str) -> bool:
    return any(file.startswith(f"{folder}/") for folder in ("/project", "/packages", *sys.path))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__

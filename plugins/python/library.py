"""Imports the standard library, PyYAML and tzdata on demand.

The component is a snapshot of a running interpreter and has no files of its own, so the library is
an archive of bytecode in its memory.
"""

import io
import linecache
import marshal
import sys
import time
import zipfile
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.resources.abc import Traversable, TraversableResources
from pathlib import Path
from types import CodeType, ModuleType
from typing import cast

# The folder that tracebacks name. It existed only during the build.
FOLDER = str(Path(zipfile.__file__).parent.parent)
ARCHIVE = zipfile.ZipFile(io.BytesIO((Path(__file__).parent / "library.zip").read_bytes()))
ROOT = zipfile.Path(ARCHIVE)


class Library(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Only the archive's own packages have an empty path.
        entry = None if path else entry_for(name)
        if entry is None:
            return None
        is_package = entry.endswith("/__init__.pyc")
        spec = ModuleSpec(name, self, origin=f"{FOLDER}/{entry[:-1]}", is_package=is_package)
        spec.has_location = True
        return spec

    def get_code(self, name: str) -> CodeType:
        return cast(CodeType, marshal.loads(ARCHIVE.read(entry_for(name) or name)))

    def exec_module(self, module: ModuleType) -> None:
        exec(self.get_code(module.__name__), vars(module))
        if module.__name__ == "asyncio.selector_events":
            run_event_loops_without_sockets(module.BaseSelectorEventLoop)

    def get_resource_reader(self, name: str) -> TraversableResources:
        return Resources(name)


class Resources(TraversableResources):
    def __init__(self, package: str) -> None:
        self.package = package

    def files(self) -> Traversable:
        return cast(Traversable, ROOT.joinpath(*self.package.split(".")))


def entry_for(module: str) -> str | None:
    stem = module.replace(".", "/")
    entries = (f"{stem}/__init__.pyc", f"{stem}.pyc")
    return next((entry for entry in entries if entry in ARCHIVE.NameToInfo), None)


def run_event_loops_without_sockets(loop: type) -> None:
    """A loop's socket lets other threads wake it. There are none, so it can simply sleep."""
    import selectors

    class Sleeper(selectors.SelectSelector):
        def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
            if timeout is None:
                raise RuntimeError("every task is waiting, and nothing can wake one")
            time.sleep(max(timeout, 0))
            return []

    vars(selectors)["DefaultSelector"] = Sleeper
    for method in ("_make_self_pipe", "_close_self_pipe", "_write_to_self"):
        setattr(loop, method, lambda _: None)


def install() -> None:
    """Switches from the build's files to the archive.

    Looking for one of those files later would be taken for an attempt to read the workspace.
    """
    library = Library()
    sys.meta_path.append(library)
    sys.path_importer_cache.clear()
    for module in sys.modules.values():
        if "__path__" in vars(module):
            module.__path__ = []
        if module.__spec__ and isinstance(module.__spec__.loader, SourceFileLoader):
            module.__loader__ = module.__spec__.loader = library
    own_files = [str(file) for file in Path(__file__).parent.rglob("*.py")]
    sources = [f"{FOLDER}/{name[:-1]}" for name in ARCHIVE.NameToInfo if name.endswith(".pyc")]
    for file in own_files + sources:
        linecache.cache[file] = (0, None, [], file)

"""What `python add` runs in the sandbox, on packages that it has just unpacked.

`compile` prints the path and the bytecode of each module. `check` prints a line for each package
that can't work without its native code.
"""

import importlib
import marshal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib.abc import MetaPathFinder
from importlib.metadata import Distribution, distributions
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from pathlib import Path
from types import ModuleType

PACKAGES = Path(sys.path[-1])
# The flags of bytecode that is used without a look at its source.
UNCHECKED = (1).to_bytes(4, "little")


def bytecode_of(file: str, source: bytes) -> bytes | None:
    try:
        code = compile(source, file, "exec", dont_inherit=True)
    except Exception:
        # Packages also ship templates, and modules for other versions of Python.
        return None
    return MAGIC_NUMBER + UNCHECKED + source_hash(source) + marshal.dumps(code)


def print_bytecode() -> None:
    for file in PACKAGES.rglob("*.py"):
        if bytecode := bytecode_of(str(file), file.read_bytes()):
            print(Path(cache_from_source(file)).relative_to(PACKAGES), bytecode.hex(), sep="\t")


class MissedImports(MetaPathFinder):
    """As the last finder, this sees each import that has failed."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        self.names.add(name)


def needs_native_code(package: Distribution, missed: MissedImports) -> bool:
    """Native code is only a speed-up if it has a twin in Python, or the package tries it and goes on."""
    if "-none-any" in (package.read_text("WHEEL") or ""):
        return False
    files = [line.split(",")[0] for line in (package.read_text("RECORD") or "").splitlines()]
    native = {file.split(".")[0] for file in files if file.endswith(".so") and ".libs/" not in file}
    # A package that is built for one platform, but has no native module, carries a program.
    if not native:
        return True
    essential = {
        stem.replace("/", ".")
        for stem in native
        if f"{stem}.py" not in files and not stem.endswith("__mypyc")
    }
    try:
        with redirect_stdout(sys.stderr):
            for name in essential:
                importlib.import_module(name.split(".")[0])
    except Exception:
        return True
    return not essential <= missed.names


def print_native_packages() -> None:
    missed = MissedImports()
    sys.meta_path.append(missed)
    for package in distributions(path=[str(PACKAGES)]):
        if needs_native_code(package, missed):
            print(package.name)


if __name__ == "__main__":
    {"compile": print_bytecode, "check": print_native_packages}[sys.argv[1]]()

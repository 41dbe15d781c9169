"""The first step of the build. Importing this writes `library.zip`, which `library` reads.

Bytecode must be made by the interpreter that will run it. Making it in a build of its own keeps the
compiler's garbage out of the snapshot.
"""

import marshal
import zipfile
from pathlib import Path

from wit_world import exports

HERE = Path(__file__).parent
STANDARD_LIBRARY = Path(zipfile.__file__).parent.parent
# These need a screen, a compiler or an installer.
LEFT_OUT = {"ensurepip", "idlelib", "site-packages", "tkinter", "turtle.py", "turtledemo", "venv"}


class Run(exports.Run):
    def run(self) -> None:
        """The build needs this export, but the component that it makes is thrown away."""


def pack(archive: zipfile.ZipFile, folder: Path) -> None:
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder)
        if name.parts[0] in LEFT_OUT or "__pycache__" in name.parts or not file.is_file():
            continue
        if file.suffix == ".py":
            filename = str(STANDARD_LIBRARY / name)
            code = compile(file.read_bytes(), filename, "exec", dont_inherit=True)
            add(archive, f"{name}c", marshal.dumps(code))
        elif name.parts[0] == "tzdata":
            add(archive, str(name), file.read_bytes())


def add(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    # A `ZipInfo` has a fixed date, so the same sources give the same archive.
    archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


with zipfile.ZipFile(HERE / "library.zip", "w") as library:
    pack(library, STANDARD_LIBRARY)
    pack(library, HERE / "bundled")

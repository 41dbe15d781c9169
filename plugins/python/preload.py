"""The modules that are already imported in the snapshot, so that the common ones cost nothing."""

import gettext
import importlib
import mimetypes
import pkgutil
import tempfile
import zoneinfo
from pathlib import Path

from wit_world import exports, imports

MODULES = """
    __future__ _strptime abc argparse array ast atexit base64 binascii bisect calendar cmath codecs
    collections collections.abc colorsys configparser contextlib contextvars copy csv dataclasses
    datetime decimal difflib email.message email.parser email.policy email.utils enum errno filecmp
    fileinput fnmatch fractions functools getopt gettext glob graphlib gzip hashlib heapq hmac html
    html.parser importlib.util inspect io ipaddress itertools json keyword linecache locale logging
    math mimetypes numbers operator os pathlib pickle pkgutil platform pprint queue random re
    secrets shlex shutil sqlite3 stat statistics string struct tarfile tempfile textwrap threading
    time timeit tokenize tomllib traceback types typing unicodedata urllib.parse uuid warnings
    weakref xml.dom.minidom xml.etree.ElementTree zipfile zlib _colorize
    encodings.ascii encodings.cp1252 encodings.cp437 encodings.latin_1 encodings.unicode_escape
    encodings.utf_16 encodings.utf_16_be encodings.utf_16_le encodings.utf_8_sig
"""


def import_all() -> None:
    for name in MODULES.split():
        importlib.import_module(name)
    # The bindings aren't in the library's archive, so none can be imported later.
    for package in (exports, imports):
        for module in pkgutil.iter_modules(package.__path__):
            importlib.import_module(f"{package.__name__}.{module.name}")


def forget_system_files(nowhere: str) -> None:
    """Looking for a system's own files would be taken for an attempt to read the workspace."""
    mimetypes.knownfiles.clear()
    zoneinfo.reset_tzpath([])
    vars(gettext)["_default_localedir"] = nowhere
    tempfile.tempdir = "/tmp"


def warm_up() -> None:
    """Does what most scripts do, so that its caches and specialised bytecode are in the snapshot."""
    here = Path(__file__).resolve().parent
    for _ in range(20):
        list(here.rglob("*.md"))
        for file in here.glob("*.py"):
            if file.is_file() and file.parent.relative_to(here).parts == ():
                compile(file.read_text(encoding="utf-8-sig"), file.name, "exec")

"""Runs a plugin that is written in Python. Each call is a new instance, which imports it afresh."""

import importlib
import os
import sys
import traceback
from importlib.util import cache_from_source

import wit_world
from bundled._openstation_packages import bytecode_of
from componentize_py_types import Err
from endings import close_down
from openstation import Failure
from openstation._tools import declared, valid_unicode
from wit_world import exports
from wit_world.imports import environment
from wit_world.imports import exit as wasi_exit
from wit_world.imports import openstation_plugin_types as wit

# Where the host mounts the plugin's files.
FOLDER = "/.plugin"
KIT = {name: module for name, module in sys.modules.items() if name.split(".")[0] == "openstation"}


class Tools(exports.Tools):
    def list_tools(self) -> list[wit.ToolInfo]:
        try:
            import_plugin()
            return [tool.info() for tool in declared.values()]
        except BaseException as error:
            if isinstance(error, KeyError | PermissionError | Failure):
                error.add_note("Use settings, state, notes and HTTP inside a tool, not at import.")
            print_traceback(error)
            close_down()
            wasi_exit.exit_with_code(1)
            raise

    def call(self, name: str, arguments: str) -> wit.ToolOutput:
        try:
            try:
                import_plugin()
                return declared[name].call(arguments)
            finally:
                close_down()
        except BaseException as error:
            code, message = explain(error)
        raise Err(wit.Failure(code, valid_unicode(message), None))


class WitWorld(wit_world.WitWorld):
    def compile_module(self, path: str, source: bytes) -> tuple[str, bytes] | None:
        sys.pycache_prefix, file = f"{FOLDER}/.bytecode", f"{FOLDER}/{path}"
        bytecode = bytecode_of(file, source)
        return (os.path.relpath(cache_from_source(file), FOLDER), bytecode) if bytecode else None


def import_plugin() -> None:
    os.environ.update(environment.get_environment())
    if folder := environment.initial_cwd():
        os.chdir(folder)
    # As in any Python, the plugin's own `secrets.py` comes before the library's, which is preloaded.
    for name in os.listdir(FOLDER):
        if name.endswith(".py") or os.path.isfile(f"{FOLDER}/{name}/__init__.py"):
            sys.modules.pop(name.removesuffix(".py"), None)
    sys.modules.update(KIT)
    sys.argv, sys.path[:] = ["plugin.py"], [FOLDER, f"{FOLDER}/.packages"]
    sys.pycache_prefix = f"{FOLDER}/.bytecode"
    importlib.import_module("plugin")


def explain(error: BaseException) -> tuple[str, str]:
    """Returns a failure's code and message."""
    if isinstance(error, Failure):
        return str(error.code), str(error)
    if isinstance(error, PermissionError):
        return "forbidden", f"{error.filename}: permission denied"
    if isinstance(error, FileNotFoundError) and not is_own_file(error.filename):
        return "not_found", f"{error.filename}: no such file or folder"
    print_traceback(error)
    return "failed", "; ".join([f"{type(error).__name__}: {error}", *notes_on(error)])


def notes_on(error: BaseException) -> list[str]:
    if isinstance(error, FileNotFoundError) and is_own_file(error.filename):
        return ["To pack a file that isn't Python, name it under `include` in plugin.yaml."]
    if isinstance(error, ModuleNotFoundError) and error.name:
        if error.name.split(".")[0] in sys.stdlib_module_names:
            return ["The sandbox lacks this module. For HTTP, use `openstation.fetch`."]
        return ["To use a package, name it in requirements.txt. For your own, check .gitignore."]
    return []


def is_own_file(path: object) -> bool:
    return str(path).startswith(f"{FOLDER}/")


def print_traceback(error: BaseException) -> None:
    """Shows only the frames in the plugin's own files."""
    report = traceback.TracebackException.from_exception(error)
    part: traceback.TracebackException | None = report
    while part:
        part.stack[:] = [frame for frame in part.stack if is_own_file(frame.filename)]
        part = part.__cause__ or part.__context__
    text = "".join([*report.format(), *notes_on(error)])
    print(text.replace(f'"{FOLDER}/', '"').rstrip(), file=sys.stderr, flush=True)

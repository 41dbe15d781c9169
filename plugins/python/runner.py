"""`python3`, as a `wasi:cli` command, and the snapshot that it shares with plugins."""

import builtins
import gc
import io
import os
import runpy
import sys
import traceback
import types
import warnings
from typing import Any

import command_line
import library
import preload
from endings import close_down
from tool_plugin import KIT, Tools, WitWorld
from wit_world import exports
from wit_world.imports import environment
from wit_world.imports import exit as wasi_exit

__all__ = ["Run", "Tools", "WitWorld"]

# Where the host mounts the packages that the operator has added.
PACKAGES = "/site-packages"
# These turn off what needs `dup`, a user id, or a cache beside the tests.
PYTEST_OPTIONS = "--capture=sys -p no:faulthandler -p no:cacheprovider --basetemp=/tmp/pytest"
OWN_MODULES = (
    "bundled bundled._openstation_packages command_line endings library preload tool_plugin"
)
DEVICES = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}


class Run(exports.Run):
    def run(self) -> None:
        os.environ.update(environment.get_environment())
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        status = run_to_status(main)
        close_down(vars(main))
        wasi_exit.exit_with_code(status)


def run_to_status(main: types.ModuleType) -> int:
    try:
        os.chdir(environment.initial_cwd() or "/")
        run_program(command_line.parse(environment.get_arguments()[1:]), main)
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return (request.code or 0) % 256
        print(request.code, file=sys.stderr)
        return 1
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError):
            error.add_note(
                "The operator can add a pure-Python package with `openstation python add NAME`."
            )
        traceback.print_exception(error.with_traceback(without_own_frames(error.__traceback__)))
        return 1
    return 0


def without_own_frames(entry: types.TracebackType | None) -> types.TracebackType | None:
    kept = []
    while entry:
        if entry.tb_frame.f_globals is not globals():
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        outer.tb_next, entry = entry, outer
    return entry


def run_program(line: command_line.CommandLine, main: types.ModuleType) -> None:
    script = os.path.abspath(line.target)
    sys.argv = [line.mode or line.target, *line.arguments]
    own_folder = os.getcwd() if line.mode else os.path.dirname(script)
    folders = [] if line.has_safe_path else [own_folder]
    folders += filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    sys.path[:] = [*map(os.path.abspath, folders), PACKAGES]
    vars(warnings)["_processoptions"](line.warning_filters)

    source: str | bytes
    match line.mode:
        case "-m":
            # These are run to check syntax, and need somewhere to write.
            if line.target in ("compileall", "py_compile"):
                sys.pycache_prefix = "/tmp/.bytecode"
            if line.target == "pytest":
                sys.argv[1:1] = PYTEST_OPTIONS.split()
            vars(runpy)["_run_module_as_main"](line.target)
            return
        case "-c":
            name, source = "<string>", line.target
        case "-":
            name, source = "<stdin>", sys.stdin.buffer.read()
        case _:
            name = main.__file__ = script
            with open(script, "rb") as file:
                source = file.read()
    exec(compile(source, name, "exec", dont_inherit=True), vars(main))


def open_standard_stream(descriptor: int) -> io.TextIOWrapper:
    """The ones from the build remember the build's terminal and encoding."""
    return open(descriptor, "w", encoding="utf-8", errors="backslashreplace", closefd=False)


def open_file_or_device(file: Any, *arguments: Any, **options: Any) -> Any:
    """The sandbox has no files for the standard streams."""
    if isinstance(file, str) and file in DEVICES:
        file, options = DEVICES[file], {**options, "closefd": False}
    return io.open(file, *arguments, **options)  # noqa: UP020


sys.stdout, sys.stderr = open_standard_stream(1), open_standard_stream(2)
sys.stdin = open(0, encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115
vars(sys).update(__stdin__=sys.stdin, __stdout__=sys.stdout, __stderr__=sys.stderr)

preload.import_all()
preload.warm_up()
preload.forget_system_files(f"{PACKAGES}/.locale")
library.install()
# A script may have a module of its own by one of these names.
for own_module in (*OWN_MODULES.split(), *KIT):
    del sys.modules[own_module]
os.environ.clear()
# As with the real `open`, storing this in a class mustn't make it a method.
vars(builtins)["open"] = staticmethod(open_file_or_device)
# Only packages have bytecode, so an import never looks for any in the workspace.
sys.pycache_prefix = f"{PACKAGES}/.bytecode"
sys.dont_write_bytecode = True
# Keeps the collector off the snapshot's pages, which are copied when touched.
gc.collect()
gc.freeze()

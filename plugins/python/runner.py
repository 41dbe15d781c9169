"""`python3`, as a `wasi:cli` command."""

import atexit
import builtins
import gc
import io
import os
import runpy
import sys
import traceback
import types
import warnings

import command_line
import library
import preload
from wit_world import exports
from wit_world.imports import environment
from wit_world.imports import exit as wasi_exit

# Where the host mounts the packages that the operator has added.
PACKAGES = "/site-packages"


class Run(exports.Run):
    def run(self) -> None:
        os.environ.update(environment.get_environment())
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        status = run_to_status(main)
        atexit._run_exitfuncs()
        # As at a real exit, so that an archive left open gets its ending written.
        vars(main).clear()
        gc.collect()
        flush_open_files()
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
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        traceback.print_exception(error.with_traceback(frames))
        return 1
    return 0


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


def flush_open_files() -> None:
    """The interpreter never shuts down, so nothing else would save a file left open."""
    files = [found for found in gc.get_objects() if isinstance(found, FILE_TYPES)]
    for file in [*files, *STANDARD_STREAMS]:
        if not getattr(file, "closed", True):
            file.flush()


def open_standard_stream(descriptor: int) -> io.TextIOWrapper:
    """The ones from the build remember the build's terminal and encoding."""
    return open(descriptor, "w", encoding="utf-8", errors="backslashreplace", closefd=False)


FILE_TYPES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
STANDARD_STREAMS = sys.stdout, sys.stderr = open_standard_stream(1), open_standard_stream(2)
sys.stdin = open(0, encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115
vars(sys).update(__stdin__=sys.stdin, __stdout__=sys.stdout, __stderr__=sys.stderr)

preload.import_all()
preload.warm_up()
preload.forget_system_files(f"{PACKAGES}/.locale")
library.install()
# A script may have a module of its own by one of these names.
for own_module in ("command_line", "library", "preload"):
    del sys.modules[own_module]
os.environ.clear()
# Only packages have bytecode, so an import never looks for any in the workspace.
sys.pycache_prefix = f"{PACKAGES}/.bytecode"
sys.dont_write_bytecode = True
# Keeps the collector off the snapshot's pages, which are copied when touched.
gc.collect()
gc.freeze()

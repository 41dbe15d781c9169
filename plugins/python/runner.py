"""`python3 SCRIPT [ARGUMENTS]`, as a `wasi:cli` command."""

import atexit
import gc
import io
import os
import sys
import traceback
import types

import preload
from wit_world import exports
from wit_world.imports import environment
from wit_world.imports import exit as wasi_exit


class Run(exports.Run):
    def run(self) -> None:
        sys.argv = environment.get_arguments()[1:]
        os.environ.update(environment.get_environment())
        if folder := environment.initial_cwd():
            os.chdir(folder)
        status = run_script(sys.argv[0])
        atexit._run_exitfuncs()
        # As at a real exit, so that an archive left open gets its ending written.
        vars(sys.modules["__main__"]).clear()
        gc.collect()
        flush_open_files()
        wasi_exit.exit_with_code(status)


def run_script(path: str) -> int:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = os.path.abspath(path)
    sys.path[:] = [os.path.dirname(main.__file__)]
    try:
        with open(path, "rb") as script:
            source = script.read()
        exec(compile(source, path, "exec", dont_inherit=True), main.__dict__)
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return (request.code or 0) % 256
        print(request.code, file=sys.stderr)
        return 1
    except BaseException as error:
        below_runner = error.__traceback__ and error.__traceback__.tb_next
        traceback.print_exception(error.with_traceback(below_runner))
        return 1
    return 0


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
sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115

preload.import_all()
preload.warm_up()
os.environ.clear()
sys.dont_write_bytecode = True
# Keeps the collector off the snapshot's pages, which are copied when touched.
gc.collect()
gc.freeze()

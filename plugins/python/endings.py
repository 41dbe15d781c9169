"""What a real interpreter does as it exits. This one never does, as its instance is just dropped."""

import atexit
import gc
import io
import sys

FILE_TYPES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def close_down(namespace: dict[str, object] | None = None) -> None:
    atexit._run_exitfuncs()
    # Dropping a script's variables has an archive that was left open write its ending.
    if namespace:
        namespace.clear()
    gc.collect()
    files = [found for found in gc.get_objects() if isinstance(found, FILE_TYPES)]
    for file in [*files, sys.__stdout__, sys.__stderr__]:
        if file and not getattr(file, "closed", True):
            file.flush()

"""The ``neutronid`` process, also as ``python -m neutronid``."""

import atexit
import gc
import os
import sys


def run() -> None:
    """Run the command line, with the interpreter set up for a process that is ours alone."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Imports make a million objects and no garbage, so Python's default of 700 wastes time. A fit
    # leaves 3,000 objects that hold some 20 MB in reference cycles, so far more would waste memory.
    gc.set_threshold(10_000)
    # The first to be registered runs last, once threads have ended and libraries have tidied up.
    atexit.register(_leave)
    has_succeeded = False
    try:
        from neutronid.cli.app import main

        main()
    except SystemExit as stop:
        has_succeeded = not stop.code
        raise
    finally:
        if not has_succeeded:
            atexit.unregister(_leave)


# CPython keeps frames in 16 kB chunks, and maps and unmaps one at every call across a chunk's end
# (python/cpython#142183). That can add 0.1 s to Numba's import. An outsize frame brings a chunk
# with room for all the others.
run.__code__ = run.__code__.replace(co_stacksize=1 << 16)


def _leave() -> None:
    """End without taking the interpreter's objects apart one by one."""
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    run()

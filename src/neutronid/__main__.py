"""The ``neutronid`` process, also as ``python -m neutronid``."""

import gc
import os


def run() -> None:
    """Run the command line, with the interpreter set up for a process that is ours alone."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Imports make a million objects and no garbage, so Python's default of 700 wastes time. A fit
    # leaves 3,000 objects that hold some 20 MB in reference cycles, so far more would waste memory.
    gc.set_threshold(10_000)
    from neutronid.cli.app import main

    main()


if __name__ == "__main__":
    run()

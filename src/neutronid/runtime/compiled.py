"""How kernels are compiled: cached on disk, and free of the GIL so that threads scale."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numba
from numba.core import entrypoints, event
from numba.extending import typeof_impl

from neutronid.core.progress import NOTICES
from neutronid.runtime.kernel_cache import KernelFolder

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_folder_at = cache(KernelFolder)
_FOLDERS: WeakKeyDictionary[Any, KernelFolder] = WeakKeyDictionary()
"""Where each of our kernels is stored."""
_ONE_THREAD = RLock()
# No kernel is called from C, and the wrapper for that takes a tenth of the time to compile.
_jit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def compiled(function: Kernel) -> Kernel:
    """Return a kernel with strict floating-point arithmetic, whatever its caller has.

    Parameters
    ----------
    function
        The function, in the subset of Python that Numba compiles.
    """
    return _kernel(function, fastmath=False)


def vectorised(function: Kernel) -> Kernel:
    """Return a kernel whose sums may be reordered into SIMD lanes; NaN and infinity hold.

    Parameters
    ----------
    function
        The function, in the subset of Python that Numba compiles.
    """
    return _kernel(function, fastmath={"reassoc", "contract", "nsz"})


def inlined(function: Kernel) -> Kernel:
    """Return a kernel that is compiled into its callers, which spares reference counting.

    Parameters
    ----------
    function
        The function, in the subset of Python that Numba compiles.
    """
    return function if numba.config.DISABLE_JIT else cast(Kernel, _Inlined(function))


def pasted(function: Kernel) -> Kernel:
    """Return a kernel whose source is pasted into each call, with the caller's arithmetic.

    Numba optimises every kernel anew with all that it calls, so each level of calls costs the time
    of those below it again. Pasting spares a level, but costs time for each place that calls it.

    Parameters
    ----------
    function
        The function, in the subset of Python that Numba compiles.
    """
    return _kernel(function, inline="always")


def awaits_storing(kernel: Any) -> bool:
    """Return whether a kernel has yet to be compiled, and has a folder to be stored in.

    Parameters
    ----------
    kernel
        The result of one of the decorators here.
    """
    with _ONE_THREAD:
        folder = _FOLDERS.get(kernel)
        return folder is not None and not (kernel.signatures or folder.holds(kernel.__name__))


class _Inlined:
    """A kernel that is stored within its callers, with an entry for Python made only on demand.

    The entry holds a second copy of the code, and would add a fifth to the time of compiling.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        self.within = _jit(forceinline=True, no_cpython_wrapper=True)(function)
        compile_signature = self.within.compile
        self.within.compile = lambda signature: compile_signature(_general(signature))

    @cached_property
    def _alone(self) -> Callable[..., Any]:
        return _kernel(self._function)

    def __call__(self, *arguments: Any) -> Any:
        return self._alone(*arguments)


typeof_impl.register(_Inlined)(lambda kernel, context: numba.typeof(kernel.within))


def _general(signature: Any) -> tuple[Any, ...]:
    """Return types without values, or a kernel would be compiled for each constant passed to it."""
    return tuple(map(numba.types.unliteral, signature))


def _kernel(function: Kernel, **options: Any) -> Kernel:
    jit = partial(_jit, **options)
    if numba.config.DISABLE_JIT:
        return function
    try:
        kernel = jit(cache=True)(function)
    except RuntimeError:
        # Numba tries NUMBA_CACHE_DIR, the source's folder and the user's cache. None was writable.
        return cast(Kernel, jit()(function))
    _FOLDERS[kernel] = _folder_at(Path(kernel.stats.cache_path))
    # Numba loads, compiles and saves each signature inside this public method. Its events cannot
    # replace the wrapper: none tells which kernel is being loaded, so the folder could not be
    # checked under its lock, and no listener can catch the error of saving to a full disk.
    kernel.compile = partial(_load_or_compile, kernel, kernel.compile)
    return cast(Kernel, kernel)


def _load_or_compile(kernel: Any, compile_signature: Callable[[Any], Any], signature: Any) -> Any:
    """Call ``Dispatcher.compile`` with the kernel's folder checked and locked."""
    signature = _general(signature)
    with _ONE_THREAD:
        if signature not in kernel.signatures:
            folder = _FOLDERS[kernel]
            with folder.turn_at(f"{kernel.__name__}{signature}"):
                try:
                    folder.acquire()
                    # A full disk stops the saving only. The kernel is compiled by then.
                    with suppress(OSError):
                        return compile_signature(signature)
                finally:
                    folder.release()
        return compile_signature(signature)


class _Unlocker(event.Listener):  # type: ignore[misc]
    """Unlocks a kernel's folder while it compiles, so that other processes need not wait."""

    def on_start(self, compilation: Any) -> None:
        if folder := _FOLDERS.get(compilation.data["dispatcher"]):
            folder.release()

    def on_end(self, compilation: Any) -> None:
        if folder := _FOLDERS.get(compilation.data["dispatcher"]):
            folder.acquire(to_save=True)


class _Announcer(event.Listener):  # type: ignore[misc]
    has_spoken = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("neutronid.") and not self.has_spoken:
            self.has_spoken = True
            logging.getLogger(NOTICES).info(
                "Compiling for this computer. It takes some seconds, on the first run only."
            )

    def on_end(self, compilation: Any) -> None:
        """Nothing is said."""


# Numba would load its extensions at the first call, under no lock. Awkward's fills the table of
# ufuncs, and a second thread that compiles meanwhile would find that table empty.
entrypoints.init_all()
_ANNOUNCER = _Announcer()
event.register("numba:compile", _ANNOUNCER)
event.register("numba:compile", _Unlocker())

"""How kernels are compiled: cached on disk, and free of the GIL so that threads scale."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding as llvm
from numba.core import caching, event
from numba.core.runtime import rtsys

from neutronid.core.progress import NOTICES
from neutronid.core.version import VERSION

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
_IS_KNOWN_NUMBA = numba.version_info.short <= (0, 68)
"""A later one stores kernels in its own, slower way, until ours is checked against its source."""


def compiled(function: Kernel) -> Kernel:
    """Compile with strict floating-point arithmetic, whatever its caller has."""
    return _kernel(function, fastmath=False)


def vectorised(function: Kernel) -> Kernel:
    """Compile with sums free to be reordered into SIMD lanes; NaN and infinity still hold."""
    return _kernel(function, fastmath={"reassoc", "contract", "nsz"})


def inlined(function: Kernel) -> Kernel:
    """Compile a kernel's helper into its callers, which spares counting references to arrays."""
    return _kernel(function, forceinline=True)


def _kernel(function: Kernel, **options: Any) -> Kernel:
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Other packages' extensions would load at the first call. Compiling loads them in any case.
    kernel._compilation_chain_init_hook = lambda: None
    # Numba tries beside the source, then in the user's cache folder, and raises if neither will do.
    with suppress(RuntimeError):
        kernel._cache = _Cache(function)
    return cast(Kernel, kernel)


class _Entries(caching.IndexDataCacheFile):  # type: ignore[misc]
    """A file for each signature, which says what it was compiled from.

    Numba numbers its files through a shared index, so two processes that compile different
    signatures at once can each leave their code under the other's number.
    """

    def save(self, key: tuple[Any, ...], data: Any) -> None:
        if _IS_KNOWN_NUMBA:
            # Each helper's environment would import its part of Numba, and few hold anything.
            *rest, environments = data
            data = *rest, tuple(each for each in environments if each.consts)
        self._save_data(self._name(key), (self._origin(key), self._dump(data)))

    def load(self, key: tuple[Any, ...]) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            origin, data = self._load_data(self._name(key))
            if origin == self._origin(key):
                return pickle.loads(data)
        return None

    def _origin(self, key: tuple[Any, ...]) -> str:
        return repr((self._version, self._source_stamp, key))

    def _name(self, key: tuple[Any, ...]) -> str:
        signature_and_processor = hashlib.sha256(repr(key[:2]).encode()).digest()
        return str(self._data_name(int.from_bytes(signature_and_processor[:6])))


@cache
def _package_stamp(folder: Path) -> str:
    """Numba watches a kernel's own file, but compiles in its neighbours' helpers and constants."""
    paths = Path(__file__), *sorted(folder.glob("*.py"))
    sources = b"".join(path.read_bytes() for path in paths)
    return VERSION + hashlib.sha256(sources).hexdigest()


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        stamp = self._impl.locator.get_source_stamp(), _package_stamp(source.parent)
        self._cache_file = _Entries(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Load the machine code alone; Numba would first load its whole compiler.

        No kernel may hash text, as the symbols for that come with the compiler.
        """
        if not _IS_KNOWN_NUMBA:
            return super().load_overload(signature, target_context)
        stored = self._cache_file.load(self._index_key(signature, target_context.codegen()))
        if stored is None:
            return None
        rtsys.initialize(target_context)
        (name, kind, (machine_code, bitcode)), function, *rest = stored
        # Numba parses all the bitcode to learn two names. Only a new caller needs the rest of it.
        entries = function.llvm_func_name, function.llvm_cpython_wrapper_name
        names = llvm.parse_assembly("".join(f'define void @"{n}"() {{ret void}}' for n in entries))
        library = name, kind, (machine_code, names.as_bitcode())
        loaded = self._impl.rebuild(target_context, (library, function, *rest))
        loaded.library._get_module_for_linking = cache(partial(llvm.parse_bitcode, bitcode))
        return loaded

    def save_overload(self, signature: Any, data: Any) -> None:
        # A full disk costs the next start its time, and nothing more.
        with suppress(OSError):
            super().save_overload(signature, data)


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


_ANNOUNCER = _Announcer()
event.register("numba:compile", _ANNOUNCER)

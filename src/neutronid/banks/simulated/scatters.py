"""An array's simulated multiple scatters, which are cached, and made while its run is reduced."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event

from neutronid.banks.simulated.cache import cached, is_cached, model_key
from neutronid.core.arrays import Array
from neutronid.core.detector.cells import Cell
from neutronid.core.progress import Progress
from neutronid.physics.sources import COSMIC_FLUX, NEUTRON_SOURCES

_TELL_EVERY_S = 0.1


def stored_scatters(cells: Sequence[Cell], progress: Progress) -> dict[str, Array]:
    """Return the result of `flight_response.multiple_scatters`, from the cache if it is there.

    Parameters
    ----------
    cells
        The detector's cells.
    progress
        Is told how far the work has come.
    """
    from neutronid.banks.simulated import flight_response

    spectra = [*(source.neutrons for source in NEUTRON_SOURCES if source.neutrons), COSMIC_FLUX]
    return cached(_key(cells), lambda: flight_response.multiple_scatters(cells, spectra, progress))


@contextmanager
def scatters_ahead(cells: Sequence[Cell]) -> Iterator[Callable[[Progress], None]]:
    """Put an array's scatters in the cache in the background, since reducing leaves cores idle.

    It yields a function that waits for them. Leaving without calling it abandons the work.

    Parameters
    ----------
    cells
        The detector's cells. Nothing is done unless there are several, each in its own place.
    """
    if not 1 < len(cells) == len({cell.position_cm for cell in cells}) or is_cached(_key(cells)):
        yield lambda progress: None
        return
    steps: list[tuple[str, int, int]] = []
    is_abandoned = Event()

    def note(task: str, done: int, total: int) -> None:
        if is_abandoned.is_set():
            raise CancelledError
        steps.append((task, done, total))

    def finish(progress: Progress) -> None:
        # An error is left for `stored_scatters` to meet again, where the scatters are needed.
        is_done = False
        while not is_done:
            is_done = not wait([made], _TELL_EVERY_S).not_done
            if steps:
                progress(*steps[-1])

    with ThreadPoolExecutor(1) as background:
        made = background.submit(stored_scatters, cells, note)
        try:
            yield finish
        finally:
            is_abandoned.set()


def _key(cells: Sequence[Cell]) -> str:
    return model_key(cells, NEUTRON_SOURCES, "multiple scatters")

"""A raw run to an array of its waveforms."""

from neutronid.api.keywords import run_options, takes
from neutronid.core.events import Waveforms
from neutronid.core.options.commands import ReadWaveformsArguments
from neutronid.formats.memory import as_input
from neutronid.measurement.opening import load_waveforms


@takes(ReadWaveformsArguments, uses_blas=False)
def read_waveforms(given: ReadWaveformsArguments) -> Waveforms:
    """Read the waveforms of a raw run, in any format, into memory.

    Take a part of a long run with ``events``, ``time_s`` or ``channel``.

    Returns
    -------
    Waveforms
        ``samples`` holds the ADC codes as they were stored, with a row for each event. Beside it
        are ``sample_ns``, and each event's ``board``, ``channel``, ``time_ps`` and ``flags``;
        whatever the run does not record is None. Any function takes it as a run.

    Examples
    --------
    >>> run = neutronid.simulate("Cf-252", events=100, samples=200)
    >>> neutronid.read_waveforms(run, events=(0, 10)).samples.shape
    (10, 200)
    """
    return load_waveforms(as_input(given.path), run_options(given))

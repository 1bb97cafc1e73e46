"""Which live time to believe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from neutronid.core.options.run import RunOptions
from neutronid.core.runs import Run
from neutronid.reduction.exposure.clock import Clock, StampedTime

_AGREEMENT = 0.1
"""The relative difference between two live times that unrecorded dead time may explain. This is a
judgement."""
_MOST_DOUBT = 1.2
"""A live time that may be this many times longer would be a rate's largest error. This is a
judgement."""
_NOTABLE_SHARE = 0.01
"""The share of lost triggers that earns a warning. This is a judgement."""
_FROM_STAMPS = "from time stamps, less dead time and gaps"


@dataclass(frozen=True)
class LiveTime:
    """A live time, or None if it is unknown, with where it comes from and any doubts."""

    seconds: float | None
    origin: str
    warnings: tuple[str, ...] = ()


def determine_live_time(
    run: Run, options: RunOptions, clocks: Mapping[tuple[int, int], Clock]
) -> LiveTime:
    """Return the live time of the selected events of a run.

    Parameters
    ----------
    run
        The run, with the times that its files record.
    options
        The options that the user gave.
    clocks
        The intervals of each channel that is counted, by (board, channel).
    """
    if options.selects:
        return choose_live_time([*clocks.values()], options.live_time_s, None, None)
    if run.live_time_origin and not (options.live_time_s or options.channel):
        return LiveTime(run.live_time_s, run.live_time_origin)
    recorded = [run.channels[address].live_time_s for address in clocks if address in run.channels]
    recorded_s = [seconds for seconds in recorded if seconds]
    # Our own list holds the mean of its channels, and one of them may have lost more triggers.
    has_losses = any(clock.losses for clock in clocks.values())
    is_mean = run.detector is not None and len(run.detector.channels) > len(clocks)
    of_run_s = None if is_mean and has_losses else run.live_time_s
    mean_s = float(np.mean(recorded_s)) if recorded_s else of_run_s
    return choose_live_time([*clocks.values()], options.live_time_s, mean_s, run.real_time_s)


def choose_live_time(
    clocks: Sequence[Clock],
    stated_s: float | None,
    recorded_s: float | None,
    real_time_s: float | None,
) -> LiveTime:
    """Return a stated live time, else a recorded one that the events bear out, else the stamps'.

    Parameters
    ----------
    clocks
        The intervals of each channel that is counted.
    stated_s
        The live time that the user gave.
    recorded_s, real_time_s
        The live time and the real time that the run's files record.
    """
    times = [time for clock in clocks if (time := clock.stamped_time())]
    if not times:
        origin = "stated" if stated_s else "recorded in the run's files"
        seconds = stated_s or recorded_s
        return LiveTime(seconds or None, origin if seconds else "unknown")
    estimates_s = [(time.live_s, time.least_s, time.most_s) for time in times]
    stamped_s, least_s, most_s = np.mean(estimates_s, axis=0).tolist()
    warnings = _findings(times)
    tolerance = _AGREEMENT + max(time.relative_error for time in times)

    def is_contradicted(seconds: float) -> bool:
        return bool(least_s > (1 + tolerance) * seconds or most_s < (1 - tolerance) * seconds)

    if stated_s:
        if is_contradicted(stated_s):
            warnings.append(
                f"The stated live time is {stated_s:.4g} s, but the time stamps give "
                f"{stamped_s:.4g} s."
            )
        return LiveTime(stated_s, "stated", tuple(warnings))
    if recorded_s and not is_contradicted(recorded_s):
        return LiveTime(recorded_s, "recorded in the run's files", tuple(warnings))
    if most_s > _MOST_DOUBT * stamped_s:
        warnings.append(
            f"The time stamps have gaps of unknown cause. The live time is {stamped_s:.4g} s if "
            f"the acquisition stalled, and {most_s:.4g} s if the source did; give the right one "
            "with --live-time-s."
        )
        return LiveTime(None, "unknown", tuple(warnings))
    if (claimed_s := recorded_s or real_time_s) and is_contradicted(claimed_s):
        warnings.append(
            f"The run's files record a {'live' if recorded_s else 'real'} time of "
            f"{claimed_s:.4g} s, but its events cover {stamped_s:.4g} s, which is used."
        )
    return LiveTime(stamped_s, _FROM_STAMPS, tuple(warnings))


def _findings(times: Sequence[StampedTime]) -> list[str]:
    """Return warnings of gaps, bursts and lost triggers, each for its worst channel."""
    findings = []
    if (worst := max(times, key=lambda time: time.pauses_s)).pauses:
        findings.append(
            f"The time stamps have {worst.pauses:,} gap{'s' * (worst.pauses > 1)} of "
            f"{worst.pauses_s:.4g} s in all, in which nothing was recorded."
        )
    if max(time.source_off_s / time.live_s for time in times) > _AGREEMENT:
        findings.append(
            "The events come in bursts, as from a pulsed source. Rates are means over the live "
            "time, not those within a burst."
        )
    if (lost_share := max(time.lost_share for time in times)) > _NOTABLE_SHARE:
        findings.append(
            f"The digitizer flags lost triggers, about {100 * lost_share:.0f} % of all. The time "
            "in which it lost them is dead time."
        )
    return findings

"""The status and the page of a watched run."""

import math
import time

from neutronid.report.blocks import (
    Banner,
    Block,
    Bullets,
    Facts,
    Section,
    Table,
    Text,
    warning_list,
)
from neutronid.report.numbers import counted, duration, quantity, upper_limit
from neutronid.report.page import render_page
from neutronid.report.sections import identification
from neutronid.report.sections.reduction import reduction_sections
from neutronid.watching.result import Watch


def watch_line(state: Watch) -> str:
    """Return the latest verdict in a few words, or why there is none.

    Parameters
    ----------
    state
        The watch as it stands.
    """
    if state.identification:
        return identification.headline(state.identification)
    return f"No verdict{'' if state.ending else ' yet'}: {state.waiting or 'counting'}"


def _ending_text(state: Watch) -> str:
    return {
        None: "Watching.",
        "confident": f"Stopped at a confidence of {_confidence(state)}.",
        "finished": "The run has ended.",
        "idle": f"Stopped, since the run has not grown for {duration(state.options.idle_s)}.",
        "interrupted": "Stopped on request.",
        "failed": f"Stopped by an error: {state.waiting}.",
    }[state.ending]


def watch_facts(state: Watch) -> Facts:
    """Return the counts, the rates, the time still needed and the state of the detector's fit.

    Parameters
    ----------
    state
        The watch as it stands.
    """
    pairs, reduction, rates = [], state.reduction, state.rates
    if reduction:
        live = f", live {duration(reduction.live_time_s)}" if reduction.live_time_s else ""
        so_far = f"{counted(reduction.neutrons, 'neutron')} in {counted(reduction.events, 'event')}"
        pairs.append(("Counted", so_far + live))
    if rates:
        events, neutrons = quantity(rates.events_per_s), quantity(rates.neutrons_per_s)
        pairs.append(("Rates", f"{events} events/s, {neutrons} neutrons/s"))
    if state.identification and state.ending != "confident":
        pairs.append((f"Time to {_confidence(state)}", _time_needed(state.time_needed_s)))
    if state.fits:
        again = f" ({state.fits} fits so far)" if state.fits > 1 else ""
        stage = "settled" if state.is_frozen or state.ending else "provisional"
        pairs.append(("Detector", f"{stage}, fitted at {state.fitted_events:,} events{again}"))
    return Facts(pairs)


def watch_banner(state: Watch) -> Block:
    """Return the banner of the latest verdict, or one that says why there is none.

    Parameters
    ----------
    state
        The watch as it stands.
    """
    result = state.identification
    return identification.verdict_blocks(result)[0] if result else Banner(watch_line(state))


def watch_warnings(state: Watch) -> Bullets:
    """Return the warnings of the latest verdict and reduction.

    Parameters
    ----------
    state
        The watch as it stands.
    """
    results = state.identification, state.reduction
    return warning_list([text for result in results if result for text in result.warnings])


def status_blocks(state: Watch) -> list[Block]:
    """Return the progress of a watch, and the limits on the sources that it does not claim.

    Parameters
    ----------
    state
        The watch as it stands.
    """
    return [watch_facts(state), _unclaimed_table(state)]


def _unclaimed_table(state: Watch) -> Table:
    return Table(
        ("Source", "Share of the counts"),
        [
            [identification.source_name(source), upper_limit(source.share_upper)]
            for source in state.hiding
        ],
        title="Could still be hiding",
        caption="95 % limits on the sources that are not claimed.",
    )


def ending_blocks(state: Watch) -> list[Block]:
    """Return what the terminal shows when a watch has ended.

    Parameters
    ----------
    state
        The watch as it stands.
    """
    summary = identification.terminal_summary(state.identification) if state.identification else []
    return [Text(_ending_text(state)), *summary, _unclaimed_table(state), watch_facts(state)]


def watch_sections(state: Watch) -> list[Section]:
    """Return the sections of a watch's page. Once it has ended, they hold the whole report.

    Parameters
    ----------
    state
        The watch as it stands.
    """
    result, reduction = state.identification, state.reduction
    status = Section("The watch", status_blocks(state))
    if result and state.ending:
        return [status, *identification.identification_sections(result)]
    fits = Section("Spectrum and sources", identification.fit_blocks(result) if result else [])
    return [status, fits, *(reduction_sections(reduction)[:-1] if reduction else [])]


def watch_page(state: Watch, refresh_s: int) -> str:
    """Return the HTML report of a watch.

    Parameters
    ----------
    state
        The watch as it stands.
    refresh_s
        The time in seconds between reloads of the page, until the watch ends.
    """
    # The time shows when a page has stopped being written, as after a kill.
    status = Text(f"{_ending_text(state)} Updated {time.strftime('%Y-%m-%d %H:%M:%S')}.")
    lead = [watch_banner(state), status, watch_warnings(state)]
    refresh = None if state.ending else refresh_s
    record = state.identification.record if state.identification else None
    return render_page(
        state.name, watch_sections(state), lead=lead, record=record, refresh_s=refresh
    )


def _confidence(state: Watch) -> str:
    return f"{100 * state.options.confidence:.10g} %"


def _time_needed(seconds: float | None) -> str:
    if seconds is None:
        return "not known yet"
    if math.isinf(seconds):
        return "out of reach by counting alone"
    return f"about {duration(seconds, 2)} more" if seconds else "reached"

"""What is said of a watched run."""

import math
import time

from neutronid.report.blocks import Banner, Block, Bullets, Facts, Section, Table, Text
from neutronid.report.numbers import counted, duration, quantity, upper_limit
from neutronid.report.page import render_page
from neutronid.report.sections import identification
from neutronid.report.sections.reduction import reduction_sections
from neutronid.watching.result import Watch


def watch_line(state: Watch) -> str:
    if state.identification:
        return identification.headline(state.identification)
    return f"No verdict{'' if state.ending else ' yet'}: {state.waiting or 'counting'}"


def ending_text(state: Watch) -> str:
    return {
        None: "Watching.",
        "confident": f"Stopped at a confidence of {_confidence(state)}.",
        "finished": "The run has ended.",
        "idle": f"Stopped, since the run has not grown for {duration(state.options.idle_s)}.",
        "interrupted": "Stopped on request.",
        "failed": f"Stopped by an error: {state.waiting}.",
    }[state.ending]


def watch_facts(state: Watch) -> Facts:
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
        again = f" ({state.fits} fits, each with a replay)" if state.fits > 1 else ""
        stage = "frozen" if state.is_frozen or state.ending else "warming up"
        pairs.append(("Detector", f"{stage}, fitted at {state.fitted_events:,} events{again}"))
    return Facts(pairs)


def watch_warnings(state: Watch) -> Bullets:
    results = state.identification, state.reduction
    warnings = dict.fromkeys(text for result in results if result for text in result.warnings)
    return Bullets(list(warnings), title="Warnings", tone="caution")


def hiding_table(state: Watch) -> Table:
    return Table(
        ("Source", "Share of the counts"),
        [[source.name, upper_limit(source.share_upper)] for source in state.hiding],
        title="Could still be hiding",
        caption="95 % limits on the sources that are not claimed.",
    )


def ending_blocks(state: Watch) -> list[Block]:
    """For the terminal."""
    summary = identification.terminal_summary(state.identification) if state.identification else []
    return [Text(ending_text(state)), *summary, hiding_table(state), watch_facts(state)]


def watch_page(state: Watch, refresh_s: int) -> str:
    """It refreshes itself until the watch ends, and is then the whole report of the verdict."""
    result, reduction = state.identification, state.reduction
    banner = identification.verdict_blocks(result)[0] if result else Banner(watch_line(state))
    # A page that stands still, as after a kill, must be seen to.
    status = Text(f"{ending_text(state)} Updated {time.strftime('%Y-%m-%d %H:%M:%S')}.")
    sections = [Section("The watch", [watch_facts(state), hiding_table(state)])]
    if result and state.ending:
        sections += identification.identification_sections(result)
    else:
        sections.append(
            Section("Spectrum and sources", identification.fit_blocks(result) if result else [])
        )
        sections += reduction_sections(reduction)[:-1] if reduction else []
    lead = [banner, status, watch_warnings(state)]
    return render_page(
        state.name, sections, lead=lead, refresh_s=None if state.ending else refresh_s
    )


def _confidence(state: Watch) -> str:
    return f"{100 * state.options.confidence:.10g} %"


def _time_needed(seconds: float | None) -> str:
    if seconds is None:
        return "not known yet"
    if math.isinf(seconds):
        return "out of reach by counting alone"
    return f"about {duration(seconds, 2)} more" if seconds else "reached"

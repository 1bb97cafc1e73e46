"""A verdict on a simulated run, beside what was simulated."""

from neutronid.core.sources import TrueSource, Truth
from neutronid.core.text import in_prose
from neutronid.inference.result import Identification, ShieldResult
from neutronid.report.blocks import Table
from neutronid.report.numbers import percent, quantity

_HEADER = "Simulated", "Truth", "Found", "90 % interval", "Probability"


def truth_table(result: Identification) -> Table:
    """Return the true sources and shield, each with what was found of it.

    Parameters
    ----------
    result
        The result of `demo`. For any other, the table is empty.
    """
    truth = result.truth
    if truth is None:
        return Table(_HEADER, [])
    rows = [_source_row(source, result) for source in truth.sources]
    return Table(
        _HEADER,
        [*rows, _shield_row(truth, result.shield)],
        title="This run is simulated. The analysis was told neither the sources nor the shield.",
        caption="The simulation and the analysis share their physics, so a real run is harder.",
        wide=True,
    )


def _source_row(true: TrueSource, result: Identification) -> list[str]:
    found = next(each for each in result.sources if each.name == true.family)
    name = true.name + f", a {in_prose(true.family)} source" * (true.family != true.name)
    interval = found.rate_interval_per_s
    return [
        name,
        f"{quantity(true.rate_per_s, 2)} n/s",
        f"{quantity(found.rate_per_s, 2)} n/s" if found.rate_per_s else "not found",
        " to ".join(quantity(end, 2) for end in interval or ()),
        percent(found.probability),
    ]


def _shield_row(truth: Truth, shield: ShieldResult | None) -> list[str]:
    true = [f"A shield of {truth.shield_material}", f"{truth.shield_cm:.1f} cm"]
    layers = shield.materials if shield else ()
    found = next((each for each in layers if each.name == truth.shield_material), None)
    if found is None:
        return [*true, "not found", "", ""]
    interval = "{:.1f} to {:.1f}".format(*found.thickness_interval_cm)
    return [*true, f"{found.thickness_cm:.1f} cm", interval, percent(found.probability)]

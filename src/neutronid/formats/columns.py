"""Which of a file's columns holds what, and in which unit."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np

from neutronid.core.arrays import Array, Floats
from neutronid.core.errors import AbsentNameError, InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.text.tables import key_of

_ONE, _MILLI = Fraction(1), Fraction(1, 1000)
_NO_UNIT, _CHARGE = {"": _ONE}, {"": _ONE, "adc": _ONE}
_LIGHT = {"mevee": _ONE, "kevee": _MILLI}
_ENERGY = {"mev": _ONE, "kev": _MILLI}
_PER_ENERGY = {unit: 1 / scale for unit, scale in (_LIGHT | _ENERGY).items()}
_TIME = {unit: Fraction(1000**power) for power, unit in enumerate(("ps", "ns", "us", "ms", "s"))}
_FLIGHT = {unit: scale / 1000 for unit, scale in _TIME.items()}
_LENGTH = {"cm": _ONE, "mm": Fraction(1, 10), "m": Fraction(100)}


def _words(*parts: str) -> set[str]:
    """Each word that is one of every part's alternatives, which bars divide."""
    return set(map("".join, product(*(part.split("|") for part in parts))))


class Quantity:
    """A quantity that a column may hold, with the names and the units that it goes by.

    Parameters
    ----------
    stems
        Its names without their unit, as `key_of` gives them.
    units
        The factor from each unit to ours.
    """

    def __init__(self, stems: Iterable[str], units: Mapping[str, Fraction] = _NO_UNIT) -> None:
        self.units = units
        self._scales = {
            stem + link + unit: scale
            for stem, link, (unit, scale) in product(stems, ("", "in"), units.items())
        }

    def scale_of(self, name: str) -> Fraction | None:
        """Return the factor to our unit if ``name`` names this quantity, and else None.

        Parameters
        ----------
        name
            A column's name, with or without a unit.
        """
        return self._scales.get(key_of(name).replace("μ", "u"))


_LOW, _HIGH, _CENTRE = (
    _words("|l|e|light|energy|bin|edge", side, "|edge")
    for side in ("low|lo|lower|min|left|from", "high|hi|upper|max|right|to", "centre|center|mid")
)
_RATE = _words("counts|countsper|counts1", "s|sec|second") | _words("cps|countrate", "|cps|hz|1s")
PSD_UPPER = _words("tail|slow|delayed", "over|to", "total") | {"tailtotal", "tailfraction"}
PSD_LOWER = _words("short|fast|prompt", "|over|to", "long|total") | {"promptfraction", "fprompt"}
MEASURED = ("charge", "charge_short", "light_mevee", "psd", "p_neutron", "tof_ns")
"""What a list holds of a pulse, in place of its waveform."""

QUANTITIES = {
    "waveforms": Quantity(_words("waveform|waveforms|samples|trace|traces")),
    "light_mevee": Quantity(_words("light|lightoutput|l|energy|e"), _LIGHT),
    "charge": Quantity(_words("charge|qlong|qtotal|chargelong"), _CHARGE),
    "charge_short": Quantity(_words("chargeshort|qshort"), _CHARGE),
    "psd": Quantity({"psd", *PSD_UPPER, *PSD_LOWER}),
    "p_neutron": Quantity(["pneutron"]),
    "time_ps": Quantity(_words("time|t|timestamp|timetag"), _TIME),
    **{name: Quantity([name]) for name in ("board", "flags", "label")},
    "channel": Quantity(_words("channel|chan|chn|ch|detector|det", "|s|id|no|nr|num|number|index")),
    "low_mevee": Quantity(_LOW, _LIGHT),
    "high_mevee": Quantity(_HIGH, _LIGHT),
    "centre_mevee": Quantity(_CENTRE, _LIGHT),
    "low_mev": Quantity(_LOW, _ENERGY),
    "high_mev": Quantity(_HIGH, _ENERGY),
    "centre_mev": Quantity(_CENTRE, _ENERGY),
    "tof_ns": Quantity(_words("tof|timeofflight|flighttime"), _FLIGHT),
    "dt_ns": Quantity(_words("dt|deltat"), _FLIGHT),
    **{f"bar{hit}": Quantity(_words("bar|cell|det|detector", hit)) for hit in "12"},
    **{f"light{hit}_mevee": Quantity(_words("light|l", hit), _LIGHT) for hit in "12"},
    **{f"{axis}{hit}_cm": Quantity([axis + hit], _LENGTH) for hit in "12" for axis in "xyz"},
    "counts": Quantity(_words("count|counts|neutrons|neutroncounts")),
    "counts_per_s": Quantity(_RATE),
    "counts_per_mevee": Quantity(_words("counts|countsper"), _PER_ENERGY),
}


@dataclass(frozen=True)
class Column:
    """A column of the file, and the way from its values to ours."""

    name: str
    scale: Fraction = _ONE
    offset: float = 0.0

    def convert(self, values: Array) -> Floats:
        """Return the values in our unit: the scale times the value, plus the offset.

        Parameters
        ----------
        values
            The file's own values.
        """
        if self.scale == 1 and not self.offset:
            return values
        with np.errstate(over="ignore", invalid="ignore"):
            # Dividing by 1000 gives the number that one would have typed; times 0.001 may not.
            if self.scale == _MILLI:
                return np.asarray(values / 1000 + self.offset)
            return np.asarray(values * np.float64(self.scale) + self.offset)


def last_part(name: str) -> str:
    """Return the name of an array without the groups or branches that it lies in.

    Parameters
    ----------
    name
        The whole name.
    """
    return name.rpartition("/")[2]


def is_time(name: str) -> bool:
    """Return whether a column is named as a time, with or without a unit.

    Parameters
    ----------
    name
        The column.
    """
    name = last_part(name)
    return bool(QUANTITIES["time_ps"].scale_of(name)) or key_of(name) in ("t", "time", "times")


def light_scale(name: str) -> Fraction | None:
    """Return the MeVee of one unit of a histogram's axis, if its name states a unit of light.

    As for an instrument's spectrum, keV are taken as keVee. MeV may be those of neutrons.

    Parameters
    ----------
    name
        The name or the title of the axis.
    """
    units = re.findall(r"(kev|mev(?=_?ee))(?:_?ee)?(?![a-z])", re.sub("[{}]", "", name.casefold()))
    return _ENERGY[units[-1]] if units else None


def listing(names: Sequence[str]) -> str:
    """Return names as a list for a message, cut short if there are many.

    Parameters
    ----------
    names
        The names.
    """
    shown = ", ".join(name[:60] for name in names[:30])
    return shown + (f" and {len(names) - 30} more" if len(names) > 30 else "")


def find_name(wanted: str, names: Sequence[str], what: str = "column") -> str:
    """Return the one name that ``wanted`` means, which may differ in spelling or lack the folders.

    Parameters
    ----------
    wanted
        The name as the user gave it.
    names
        The names in the file.
    what
        What a message calls such a thing.
    """
    if wanted in names:
        return wanted
    key = key_of(wanted)
    found = [name for name in names if key in (key_of(name), key_of(last_part(name)))]
    if len(found) != 1:
        cause = f"has no single {what} {wanted!r}; it has {listing(found or names)}"
        raise InputError(cause) if found else AbsentNameError.of(wanted, cause)
    return found[0]


def our_name(given: str) -> tuple[str, Fraction]:
    """Return the quantity that an option names, and the factor from the option's unit to ours.

    Parameters
    ----------
    given
        The name in the option, such as ``light_kevee``.
    """
    for name, quantity in QUANTITIES.items():
        if (scale := quantity.scale_of(given)) is not None:
            return name, scale
    raise InputError(f"{given!r} is none of the names {', '.join(QUANTITIES)}")


def named_waveforms(options: ReadOptions) -> str | None:
    """Return the column that the user named for the waveforms, or None.

    Parameters
    ----------
    options
        What the user said about how to read it.
    """
    named = (name for given, name in options.columns.items() if our_name(given)[0] == "waveforms")
    return next(named, None)


def names_a_measure(options: ReadOptions) -> bool:
    """Return whether the user named a column that makes a list of the input, as its charge does.

    Parameters
    ----------
    options
        What the user said about how to read it.
    """
    return any(name and our_name(given)[0] in MEASURED for given, name in options.columns.items())


def conversion_for(name: str, options: ReadOptions) -> Column | None:
    """Return the conversion that the user gave for a quantity, or None.

    Parameters
    ----------
    name
        Our name of the quantity.
    options
        What the user said about how to read it.
    """
    for given, (scale, offset) in options.conversions.items():
        ours, unit = our_name(given)
        if ours == name:
            return Column(name, Fraction(scale) * unit, offset * float(unit))
    return None


def find_columns(names: Sequence[str], options: ReadOptions) -> dict[str, Column]:
    """Return the column of each quantity: the one that the user named, or else one found by name.

    Parameters
    ----------
    names
        The file's columns.
    options
        What the user said about how to read it.
    """
    found: dict[str, Column | None] = {}
    for given, wanted in options.columns.items():
        ours, scale = our_name(given)
        if ours != "waveforms":
            name = find_name(wanted, names) if wanted else None
            found[ours] = Column(name, _stated_unit(name, ours) or scale) if name else None
    taken = {column.name for column in found.values() if column}
    free = [name for name in names if name not in taken and not name.isdigit()]
    for ours in QUANTITIES:
        if ours not in (*found, "waveforms", "label"):
            found[ours] = _by_own_name(ours, free)
    columns = {ours: column for ours, column in found.items() if column}
    for given in options.conversions:
        ours = our_name(given)[0]
        if ours in columns and (way := conversion_for(ours, options)):
            columns[ours] = Column(columns[ours].name, way.scale, way.offset)
    return columns


def refuse_idle_conversions(options: ReadOptions, used: Sequence[str]) -> None:
    """Refuse a conversion that no column takes, since ignoring it would give a wrong result.

    Parameters
    ----------
    options
        What the user said about how to read it.
    used
        Our names of the quantities that are read.
    """
    for given in options.conversions:
        if our_name(given)[0] not in used:
            raise AbsentNameError.of(
                given,
                f"has no column for --convert {given}, only {listing(used) or 'others'}; "
                "--column names one",
            )


def _stated_unit(name: str, ours: str) -> Fraction | None:
    quantity, name = QUANTITIES[ours], last_part(name)
    if quantity.units in (_LIGHT, _ENERGY):
        # Whoever names a column in keV as light means keVee.
        units = re.findall(r"([km]ev)(?:ee)?(?![a-z])", name.casefold())
        return _ENERGY[units[-1]] if units else None
    words = re.findall(r"[^\W_]+", name.casefold().replace("μ", "u"))
    # A lone letter is a name, and not seconds or metres.
    last = words[-1] if len("".join(words)) > 1 else ""
    return quantity.scale_of(name) or quantity.units.get(last)


def _by_own_name(ours: str, names: Sequence[str]) -> Column | None:
    exact = [name for name in names if key_of(name) == key_of(ours)]
    exact = exact or [name for name in names if key_of(last_part(name)) == key_of(ours)]
    # A slash ends the name of a folder, but in "counts/s".
    is_ratio = ours.startswith("counts_per")
    scales = {
        name: QUANTITIES[ours].scale_of(name if is_ratio else last_part(name))
        for name in exact or names
    }
    found = [Column(name, scale) for name, scale in scales.items() if scale]
    found = found or [Column(name) for name in exact]
    # A tree or a group for each channel may state its own number, which its name tells as well.
    if ours in ("board", "channel") and len({c.name.rpartition("/")[0] for c in found}) > 1:
        return None
    if len(found) > 1:
        raise InputError(
            f"{listing([column.name for column in found])} could each be {ours}; "
            f"choose with --column {ours}=COLUMN"
            + ", or a group with --dataset NAME"
            * all("/" in column.name for column in found)
        )
    return found[0] if found else None

"""Numbers as people read them."""

import math

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def percent(fraction: float) -> str:
    """Return a fraction as a percentage that is never exactly 0 or 100.

    It is rounded down, so that 0.9496 does not seem to reach 95 %.

    Parameters
    ----------
    fraction
        A probability or a share, from 0 to 1.
    """
    if fraction > 0.999:
        return "> 99.9 %"
    if fraction < 0.001:
        return "< 0.1 %"
    return f"{math.floor(1000 * fraction + 1e-9) / 10:.1f} %"


def upper_limit(fraction: float) -> str:
    """Return an upper limit as a percentage, rounded up so that the limit still holds.

    Parameters
    ----------
    fraction
        A probability or a share, from 0 to 1.
    """
    per_mille = max(math.ceil(1000 * fraction - 1e-9), 1)
    return "up to all" if per_mille >= 1000 else f"< {per_mille / 10:.1f} %"


def quantity(value: float, digits: int = 3) -> str:
    """Return a number written in full up to 99,999, and in the form 1.7e6 beyond.

    Parameters
    ----------
    value
        The number.
    digits
        The number of significant figures.
    """
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    if -4 <= int(power) < 5:
        return f"{float(f'{mantissa}e{power}'):,.{max(digits - 1 - int(power), 0)}f}"
    return f"{mantissa}e{int(power)}"


def with_error(value: float, relative_error: float | None) -> str:
    """Return a number with its error to two figures, as in "12.3 ± 1.5".

    Parameters
    ----------
    value
        The number.
    relative_error
        Its standard deviation as a fraction of it. Without one, three figures are given.
    """
    return plus_minus(value, abs(value) * (relative_error or 0))


def plus_minus(value: float, error: float) -> str:
    """Return a number and its error, both to the error's second figure.

    Parameters
    ----------
    value, error
        The number and its standard deviation. If that is zero, three figures are given.
    """
    if not 0 < error < math.inf:
        return quantity(value)
    places = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:z,.{places}f} ± {error:,.{places}f}"


def duration(seconds: float, digits: int = 3) -> str:
    """Return a time in the longest of days, hours, minutes and seconds that fits ten times.

    Parameters
    ----------
    seconds
        The time in seconds.
    digits
        The number of significant figures.
    """
    for unit, length_s in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= 10 * length_s:
            return f"{quantity(seconds / length_s, digits)} {unit}"
    return f"{quantity(seconds, digits)} s"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 run" or "2,000 runs".

    Parameters
    ----------
    number
        How many there are.
    noun
        The singular of a noun whose plural ends in s.
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def power_of_ten(exponent: int) -> str:
    """Return a power of ten written with superscripts, such as "10⁻³".

    Parameters
    ----------
    exponent
        The power.
    """
    return "10" + str(exponent).translate(_SUPERSCRIPTS)

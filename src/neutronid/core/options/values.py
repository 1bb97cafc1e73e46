"""The types of the options' values, and how they are read from text and from shorthand."""

import math
import os
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, ForwardRef, Protocol, TypeAlias

if TYPE_CHECKING:
    from neutronid.core.bank import Bank as Bank
    from neutronid.core.detector.calibration import Resolution as Resolution
    from neutronid.core.detector.classifiers import Estimator as Estimator
    from neutronid.core.detector.layout import Detector as Detector
    from neutronid.core.detector.light import LightCurve as LightCurve
    from neutronid.core.events import Labels as Labels
else:
    # Their modules load NumPy, which `--help` should not wait for.
    Bank, Detector, Estimator, Labels, LightCurve, Resolution = map(
        ForwardRef, ("Bank", "Detector", "Estimator", "Labels", "LightCurve", "Resolution")
    )

PathText: TypeAlias = str | os.PathLike[str]
Sources: TypeAlias = Sequence[PathText] | PathText | Mapping[str, float | None]


class NamedModel(Protocol):
    """A model of a scene, as far as the options need to know it."""

    @property
    def name(self) -> str:
        """What results call the model."""

    @property
    def is_exact(self) -> bool:
        """Whether it takes the templates as exact."""


class HoldsDetector(Protocol):
    """A result of ``calibrate`` or ``reduce``."""

    @property
    def detector(self) -> Detector:
        """The detector that was fitted."""


def named_texts(texts: Sequence[str]) -> dict[str, str]:
    """Return the values of ``NAME=VALUE`` texts by name.

    Parameters
    ----------
    texts
        One for each time that the option was given.
    """
    pairs = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not name or not equals:
            raise ValueError(f"takes NAME=VALUE, not {text!r}")
        if name in pairs:
            raise ValueError(f"gives {name} twice")
        pairs[name] = value
    return pairs


def finite_number(text: str) -> float:
    """Return the finite number that a text holds.

    Parameters
    ----------
    text
        Part of an option's value.
    """
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"needs a number such as 0.5 in place of {text!r}")
    return number


def source_rates(source: Sources) -> dict[str, float | None]:
    """Return the sources' rates per second by name, with None where no rate is given.

    Parameters
    ----------
    source
        Names, each as ``Cf-252`` or ``Cf-252=2e5``, or a mapping of names to rates.
    """
    if isinstance(source, Mapping):
        source = [name if rate is None else f"{name}={rate}" for name, rate in source.items()]
    rates: dict[str, float | None] = {}
    for each in [source] if isinstance(source, str | os.PathLike) else source:
        text = os.fspath(each)
        name, equals, digits = text.rpartition("=") if "=" in text else (text, "", "")
        name = name.strip() if equals else name
        if name in rates:
            raise ValueError(f"gives {name} twice")
        try:
            rate = rates[name] = float(digits) if equals else None
        except ValueError:
            rate = math.nan
        if rate is not None and not 0 < rate < math.inf:
            raise ValueError(
                f"takes NAME or NAME=RATE, with a positive rate, not {text!r}. Write the rate per "
                "second, with no comma and no unit, as in Cf-252=1.5e5"
            )
    return rates


def nuclide_paths(texts: Sequence[str]) -> list[tuple[str, Path]]:
    """Return the nuclide and the path of each check-source run.

    Parameters
    ----------
    texts
        Each as ``Na-22=PATH``.
    """
    runs = []
    for text in texts:
        nuclide, _, path = text.partition("=")
        if not (nuclide and path):
            hint = "; a saved calibration goes after --detector" if text.endswith(".toml") else ""
            raise ValueError(f"takes a check source as in Na-22=PATH, not as {text!r}{hint}")
        # The shell leaves a ~ alone after an equals sign.
        runs.append((nuclide, Path(path).expanduser()))
    return runs


def check_source_runs(runs: Any) -> tuple[tuple[str, Any], ...]:
    """Return pairs of a nuclide and its run, which is a `Path` unless it is in memory.

    Parameters
    ----------
    runs
        A mapping of nuclides to runs, or such pairs.
    """
    pairs = list(runs.items()) if isinstance(runs, Mapping) else runs
    if not isinstance(pairs, list | tuple) or any(isinstance(p, str | Real) for p in pairs):
        hint = "; a result of calibrate goes in detector=" if hasattr(runs, "detector") else ""
        raise ValueError(f"is given as in {{'Na-22': PATH}}, not as {runs!r:.80}{hint}")
    return tuple((name, Path(run) if isinstance(run, str) else run) for name, run in pairs)

"""The two built-in models of the data, and the table of nuisances."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from neutronid.core.errors import InputError
from neutronid.core.options.fit import FitOptions
from neutronid.model.arrays import GAMMAS, LINE, UNKNOWN
from neutronid.model.nuisances import effects, surroundings
from neutronid.model.nuisances.base import Nuisance


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """How the counts may differ from the templates, and which sets of sources are likely.

    Examples
    --------
    >>> len(TOLERANT.nuisances) - len(TOLERANT.without("cut").nuisances)
    1
    """

    name: str
    nuisances: tuple[Nuisance, ...] = ()
    is_exact: bool = False
    """Whether it has the paper's bins and priors, and no modelled background."""
    prior_exponent: float
    """The default of lambda in the prior on a set of sources, 2 ** (lambda * their number)."""
    all_subsets_up_to: int
    """With more families than this, sets of at most three are tried."""
    rarity: Mapping[str, float] = field(default_factory=dict)
    """A factor on the prior of each set that holds a family."""
    affinity: Mapping[frozenset[str], float] = field(default_factory=dict)
    """A further factor on each set that holds these families together."""

    def with_nuisances(self, *nuisances: Nuisance) -> Self:
        """Return this model with more nuisances.

        Parameters
        ----------
        *nuisances
            Each replaces any of the same name.
        """
        named = {each.name: each for each in (*self.nuisances, *nuisances)}
        return replace(self, nuisances=tuple(named.values()))

    def without(self, *names: str) -> Self:
        """Return this model with fewer nuisances.

        Parameters
        ----------
        *names
            Those of the nuisances to leave out.
        """
        if unknown := set(names) - {each.name for each in self.nuisances}:
            raise InputError(f"the model {self.name} has no nuisance named {min(unknown)!r}")
        return replace(self, nuisances=tuple(n for n in self.nuisances if n.name not in names))


_RECOIL, _SPECTRA = ("recoil",), ("recoil", "tof")
_OWN = "of the template's tolerance"
_MISFITS = "studies/misfits.py"

_NUISANCES = (
    Nuisance("gain", effects.gain, 1, _OWN, "studies/calibration.py", _SPECTRA),
    Nuisance("resolution", effects.resolution, 1, _OWN, "published resolutions", _SPECTRA),
    Nuisance("proton light at 1 MeVee", effects.proton_light, 1, _OWN, "published curves", _RECOIL),
    Nuisance("efficiency", effects.efficiency, 6, "%", "our transport against Geant4", _SPECTRA),
    Nuisance("source energy", effects.source_energy, 1, _OWN, "members of a family", _SPECTRA),
    Nuisance("peak width", effects.peak_width, 40, "%", "a judgement", ("tof",)),
    Nuisance("hardness", effects.hardness, 15, "%", "Pu-Be against Am-Be", _SPECTRA),
    Nuisance("tail", effects.tail, 20, "%", "Watt against Maxwell spectra", _SPECTRA),
    Nuisance("gamma shape", effects.gamma_shape, 60, "%", "a judgement", _RECOIL),
    Nuisance("alphas", effects.alphas, 15, "%", "Geant4 against NRESP", _RECOIL),
    Nuisance("shape", effects.shape, 1, _OWN, "Geant4 against NRESP", _SPECTRA, "shape"),
    Nuisance("statistics", effects.statistics, 1, "standard deviation", "counting", _SPECTRA),
    Nuisance("room scatter", surroundings.room, 1, "of a typical room's", "Geant4", _SPECTRA),
    Nuisance(
        "shield",
        surroundings.unknown_shield,
        1,
        "of the usual thicknesses",
        "a judgement",
        on_companions=True,
    ),
    Nuisance(
        "shield thickness",
        surroundings.stated_thickness,
        5,
        "%",
        "tables against scenes",
        on_companions=True,
    ),
    Nuisance("gain fault", effects.gain_fault, 1, "of the kind's own", _MISFITS, _SPECTRA, "fault"),
    Nuisance("saturation", effects.saturation, 1, "of a usual one", _MISFITS, _RECOIL, "fault"),
    Nuisance("ceiling", effects.ceiling, 0.7, "of a full one", _MISFITS, _RECOIL, "fault"),
    Nuisance("cut", effects.cut, 4, "in log counts", _MISFITS, _RECOIL, "fault"),
)

PAPER = Model(name="paper", is_exact=True, prior_exponent=0.0, all_subsets_up_to=6)
"""Exact templates, with the likelihood and priors of arXiv:2512.10044."""
TOLERANT = Model(
    name="tolerant",
    nuisances=_NUISANCES,
    prior_exponent=-2.0,
    all_subsets_up_to=4,
    # Judgements of how often each is met beside fission, beryllium and generators. Oxide is the
    # usual form of plutonium, and alpha-O seldom comes without its fission.
    rarity={
        "alpha-B": 0.05,
        "alpha-Li": 0.2,
        "alpha-O": 0.05,
        "alpha-F": 0.1,
        "alpha-C": 0.006,
        LINE: 0.25,
        UNKNOWN: 0.04,
        GAMMAS: 0.08,
    },
    # A generator's own neutrons, scattered in metal, look like fission and come with as many
    # gammas. That is met far more often than a fission source beside it.
    affinity={frozenset({"fission", "alpha-O"}): 12.0, frozenset({"fission", "D-T"}): 0.2},
)
"""Templates that are wrong within tolerances, on top of backgrounds."""


def model_of(options: FitOptions) -> Model:
    """Return the model that the options name or hold.

    Parameters
    ----------
    options
        Those of a fit.
    """
    given = options.model
    return given if isinstance(given, Model) else {"paper": PAPER, "tolerant": TOLERANT}[str(given)]

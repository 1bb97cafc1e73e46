"""Evidence that comes with a spectrum of neutrons, but is not made of its counts."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.model.arrays import LINE
from neutronid.model.emerging import Shields
from neutronid.model.observables.base import Candidate, Observable
from neutronid.model.observables.recoil import Recoil
from neutronid.physics.items import ITEMS
from neutronid.physics.sources import NEUTRON_SOURCES, Source


@dataclass(kw_only=True, eq=False)
class Companion(Observable):
    """A few bins, such as gamma lines or pairs, that a source fills in step with its neutrons.

    They do not count as detected neutrons, so they are no part of a share or of an upper limit.
    They have no dispersion: ``nuisances`` must hold every error of `per_neutron`. The fit always
    allows that they contradict the spectrum, and then gives them no weight.
    """

    name: ClassVar[str]
    """The kind, in prose, as in "the gamma band"."""
    rises_from_nothing: ClassVar[bool] = True

    neutrons: Recoil
    """The spectrum of the same run and cells."""
    labels: tuple[str, ...]
    """Of the bins."""
    known_counts: Floats
    known_variance: Floats
    """What each bin holds whatever the source, such as accidentals, and the variance of that."""
    unrelated: Floats
    """The usual counts from causes other than the neutron source. Zero where there can be none."""
    tail_index: Floats | float = 0.5
    """They exceed n times the usual with a chance of (1 + n) ** -tail_index. By default, a hundred
    times as many are only ten times less likely."""
    typical: Floats
    """For each counted neutron of a source of which nothing is known, within a factor of ten."""
    tells_nuclides: bool = False
    """Whether it shows how many neutrons a fission gives, which needs a known efficiency."""
    detail: Any = None
    """What its own figure needs, if it has one."""

    @classmethod
    @abstractmethod
    def of(cls, neutrons: Recoil, candidates: Sequence[Candidate]) -> Self | None:
        """Return the evidence of this kind in a run, or None if the run holds none.

        Parameters
        ----------
        neutrons
            The run's spectrum; its ``run`` is the whole measurement.
        candidates
            Those of the fit.
        """

    @abstractmethod
    def per_neutron(self, source: Candidate, shields: Shields) -> Floats | None:
        """Return a source's counts behind each shield, or None if they cannot be predicted.

        They are (shields, bins), all above zero, for each neutron that the same source would give
        in the spectrum's fit range if it were bare.

        Parameters
        ----------
        source, shields
            The candidate, and what may stand around it.
        """

    def display_unit(self, neutrons: Mapping[str, float]) -> tuple[str, Floats]:
        """Return the unit in which a result shows the bins, and one count of each in that unit.

        Parameters
        ----------
        neutrons
            By the name of each fitted source, the counts that it would give in the spectrum with
            its nominal template and no unknown shield.
        """
        return "counts", np.ones(len(self.counts))

    def expected(self, source: Candidate) -> Floats:
        """Return a bare source's counts, on the scale of its neutrons' expected counts."""
        bare = self.per_neutron(source, ((),))
        per_neutron: Floats = self.typical if bare is None else bare[0]
        return per_neutron * float(self.neutrons.expected(source).sum())

    def log_transmissions(self, source: Candidate, shields: Shields) -> Floats | None:
        """Return the log of `per_neutron` over its bare value."""
        bare, behind = (self.per_neutron(source, each) for each in (((),), shields))
        return None if bare is None or behind is None else np.log(behind / bare)


def physical_source(candidate: Candidate) -> Source | None:
    """Return all that a candidate emits, or None if only its neutrons are known.

    Parameters
    ----------
    candidate
        One with a recoil template. A measured one holds its own shield and room, so it has none.
    """
    return _physical_source(candidate.templates[Recoil.kind])


@lru_cache(maxsize=64)
def _physical_source(template: Template) -> Source | None:
    if template.origin != "physics" or template.neutrons is None:
        return None
    if template.family in (LINE, "D-D"):
        return Source(name=template.name, family=template.family, neutrons=template.neutrons)
    return next((each for each in (*NEUTRON_SOURCES, *ITEMS) if each.name == template.name), None)

"""The bins of gamma lines and of coincidences, joined to those of the neutrons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self, TypeVar

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.options.fit import FitOptions
from neutronid.model.arrays import Background, Component, Source
from neutronid.model.models import model_of
from neutronid.model.nuisances.base import Distortion, Parameters
from neutronid.model.observables.base import Candidate, Observable
from neutronid.model.observables.companion import Companion
from neutronid.model.observables.gamma import GammaLines
from neutronid.model.observables.pairs import Multiplicity
from neutronid.model.observables.recoil import Recoil
from neutronid.physics.shields import Layer

COMPANIONS: tuple[type[Companion], ...] = (GammaLines, Multiplicity)
"""Each is fitted wherever a run holds it."""

_UNKNOWN_SPREAD = 2.3
"""In log counts, about `Companion.typical`: a factor of ten."""
_DOUBTED_SPREAD = 3.0
"""In log counts, of each bin of a companion that contradicts the spectra. A judgement: two standard
deviations take a strong line below what any run could see."""
_LEAST_DISPERSION = 1e-10
"""The likelihood needs one above zero, and this is far below any counting error."""
_MOST_RUNS = 4
"""Of runs that are fitted together, only the largest few give companions, to bound the time."""

Part = TypeVar("Part", bound=Component)


@dataclass(frozen=True)
class Companions:
    """The companions of one fit."""

    layout: Mapping[Companion, slice]
    """Where the bins of each lie, after those of the spectra."""
    spectra: Mapping[Observable, slice]
    layers: tuple[Layer, ...]
    """Of the stated shield."""

    @classmethod
    def of(
        cls,
        spectra: Mapping[Observable, slice],
        candidates: Sequence[Candidate],
        layers: tuple[Layer, ...],
        options: FitOptions,
    ) -> Self:
        """Find the companions that the runs hold, unless the options leave them out.

        Parameters
        ----------
        spectra
            The observables that count neutrons, and where their bins lie.
        candidates, layers, options
            The fit's candidates, its stated shield and its options.
        """
        runs = sorted((o for o in spectra if isinstance(o, Recoil)), key=lambda o: -o.counts.sum())
        kinds = [] if model_of(options).is_exact else COMPANIONS
        made = [
            kind.of(run, candidates)
            for run in runs[:_MOST_RUNS]
            for kind in kinds
            if kind.kind not in options.ignore
        ]
        found = [each for each in made if each is not None]
        first = max(bins.stop for bins in spectra.values())
        ends = list(accumulate((len(each.counts) for each in found), initial=first))
        return cls(dict(zip(found, map(slice, ends, ends[1:]), strict=False)), spectra, layers)

    @property
    def counts(self) -> Floats:
        """The counts in the companions' bins."""
        return np.concatenate([[], *(each.counts for each in self.layout)])

    @property
    def dispersion(self) -> Floats:
        """The relative variance of each bin, from the error of what it is known to hold."""
        relative = (
            each.known_variance / np.maximum(np.maximum(each.counts, each.known_counts), 1) ** 2
            for each in self.layout
        )
        dispersion: Floats = np.concatenate([[], *relative])
        return dispersion + _LEAST_DISPERSION

    def padded(self, component: Part, counts: Sequence[Floats] = ()) -> Part:
        """Return a component that has the companions' bins too.

        Parameters
        ----------
        component
            It has the bins of the spectra.
        counts
            Its counts in each companion, for each one in the spectra. By default there are none.
        """
        more = np.concatenate(counts) if counts else 0 * self.counts
        response = component.response
        if response is not None and len(more):
            response = np.concatenate([response, np.zeros((len(more), *response.shape[1:]))])
        return replace(component, shape=np.append(component.shape, more), response=response)

    def named(self, source: Source, candidate: Candidate, bare: Sequence[Floats]) -> Source:
        """Return a candidate's source with its counts in the companions.

        Parameters
        ----------
        source, candidate
            The same source, in the bins of the spectra and as a candidate.
        bare
            What it gives in each spectrum without the stated shield, on the scale of its shape.
        """
        counts, neutrons = [], dict(zip(self.spectra, map(np.sum, bare), strict=True))
        for each in self.layout:
            behind = each.per_neutron(candidate, (self.layers,))
            seen = source.shape[self.spectra[each.neutrons]].sum()
            counts.append(
                each.typical * seen if behind is None else behind[0] * neutrons[each.neutrons]
            )
        return self.padded(source, counts)

    def free(self, source: Source, neutron_counts: Floats) -> Source:
        """Return a free spectrum with typical counts in the companions.

        Parameters
        ----------
        source
            Its shape is the one before its parameters have been fitted.
        neutron_counts
            The counts that it will be fitted to.
        """
        fitted = (neutron_counts + 1e-9) / (neutron_counts + 1e-9).sum()
        # Parameters that keep the mean log counts shrink the total by this, which the fit undoes.
        shrinking = np.exp(-fitted @ np.log(fitted / source.shape))
        counts = [
            o.typical * shrinking * fitted[self.spectra[o.neutrons]].sum() for o in self.layout
        ]
        return self.padded(source, counts)

    def backgrounds(self) -> list[Background]:
        """Return a background of any strength for each bin that unrelated sources can fill."""
        places = np.arange(max((bins.stop for bins in self.layout.values()), default=0))
        return [
            Background(
                name=f"unrelated {each.labels[k]}",
                shape=1.0 * (places == bins.start + k),
                counts=each.unrelated[k],
                tail_index=np.broadcast_to(each.tail_index, len(each.labels))[k],
            )
            for each, bins in self.layout.items()
            for k in np.flatnonzero(each.unrelated)
        ]

    def loosen(self, parameters: Parameters, source: Source, candidate: Candidate | None) -> None:
        """Free a source's counts in each bin: always if they are unknown, and else if doubted.

        Parameters
        ----------
        parameters
            Receives the distortions.
        source, candidate
            The source, and its candidate if it has one.
        """
        for each, bins in self.layout.items():
            is_known = candidate is not None and each.per_neutron(candidate, ((),)) is not None
            for label, unit in zip(each.labels, np.eye(len(each.labels)), strict=True):
                freed = Distortion(scale=_UNKNOWN_SPREAD * unit, name=f"{label} of {source.name}")
                if is_known:
                    name = f"contradicting {label}"
                    freed = Distortion(scale=_DOUBTED_SPREAD * unit, name=name, doubted=each.kind)
                parameters.add(freed, source, bins)

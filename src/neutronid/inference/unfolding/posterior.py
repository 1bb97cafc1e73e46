"""The posterior of the free spectrum, averaged over priors of every roughness by their evidence.

Its draws are by randomised maximum likelihood (Oliver, He and Reynolds, ECMOR V, 1996): each is the
mode for counts and a prior mean that were both perturbed. That is exact for a linear model, and
unlike Laplace's approximation it respects the bound that empty bins put on a logarithm.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag
from scipy.special import gammaln, ndtr, softmax

from neutronid.core.arrays import Floats
from neutronid.inference.goodness import GoodnessOfFit, goodness_of_fit
from neutronid.inference.unfolding.response import DetectorResponse, in_fine_groups
from neutronid.model.backgrounds import pooled
from neutronid.model.folding import ENERGIES_MEV
from neutronid.model.free_spectrum import (
    FALL_MEV,
    PROCESSES,
    FoldedProcess,
    energy_modes,
    process_modes,
)
from neutronid.physics.shields import COARSE_EDGES_MEV, GROUP_EDGES_MEV

_ROOT_MEV = np.sqrt(ENERGIES_MEV)
_ROUGH = [
    process_modes(_ROOT_MEV, *each, is_rough=True)
    for each in ((0.7, 0.3, 30), (0.7, 0.6, 36), (0.7, 1.2, 44), (0.45, 1.5, 50), (0.3, 2.0, 50))
]
"""Lengths in the root of energy, in which resolution is about even; sizes in log fluence; and
numbers of modes. The ladder spans fission to alpha-C, and the evidence chooses among its rungs."""
_SMOOTH, _PEAKED = (energy_modes(*PROCESSES[name][1]) for name in ("smooth", "peaked"))
_CONTINUA = 0.1 * _SMOOTH, _SMOOTH, *_ROUGH, _PEAKED
"""The first is little more than the trends alone, which hold any Maxwellian."""
_LINE_WIDTH, _MOST_LINES = 0.02, 3
"""The width is in log energy, and is about the least that the groups can hold."""
_NARROWEST_LINE = 0.002
"""As from a thin target. The counts cannot tell any width from this to `_LINE_WIDTH`."""
_END_WIDTH, _END_STEPS = 0.04, (0.92, 1.0, 1.09, 1.19, 1.3)
"""A reaction's spectrum ends at its kinematic limit. Ends of this width in log energy are tried at
these multiples of the energy below which 99 % of the counts arise."""
_LOG_RANGE = np.log(20 / 0.5)
"""A line may lie anywhere from 0.5 to 20 MeV."""
_END_RANGE = np.log(12 / 3)
"""Most ends lie from 3 MeV, for fluorine, to 12 MeV, for beryllium."""
_HUMP_ERROR, _HUMP_WEIGHT = 0.5, 0.3
"""A thick (alpha,n) target gives one hump, which starts as a Gaussian with the counts' own moments.
Its centre may move by this part of its width, which spans this part of the centres, 1 to 6 MeV."""
_NARROWEST_HUMP, _HUMP_REACH = 0.15, 8.0
"""Its width over its centre, below which it is a line; and the widths beyond which it is flat."""
_LEVEL_ERROR = 2.0
"""In log fluence, about the level that the counts suggest."""
_MODELLED_ERROR = 1.0
"""In log counts, for a background of which only the order of magnitude is known."""
_SCATTERS = np.geomspace(0.01, 1, 21)
"""The relative scatters between bins that are tried. The least is the response's own noise."""
_LOG_MEV, _GROUPS = np.log(ENERGIES_MEV), len(ENERGIES_MEV)


@dataclass(frozen=True, eq=False)
class _Prior:
    """A continuum, which may be a hump, end abruptly or lie under lines. No modes means none."""

    modes: Floats | None
    lines_mev: tuple[float, ...] = ()
    end_mev: float = np.inf
    hump_mev: tuple[float, float] | None = None
    """Its centre and its standard deviation."""
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class _Fit:
    """A process whose groups are the continuum's, then each line's, then the backgrounds."""

    prior: _Prior
    process: FoldedProcess
    z: Floats
    log_odds: float

    def parts(self, z: Floats) -> Floats:
        """Return the neutrons in each group, for the continuum and each line.

        Parameters
        ----------
        z
            The parameters, along the last axis.
        """
        parts = 1 + len(self.prior.lines_mev)
        return self.process.groups(z)[..., : parts * _GROUPS].reshape(*z.shape[:-1], parts, -1)

    @property
    def neutrons(self) -> Floats:
        """The neutrons per cm2 in each group, at the mode."""
        return np.asarray(self.parts(self.z).sum(axis=0))

    def refined(self, z: Floats, line_widths: Floats) -> Floats:
        """Return spectra in the fine groups, in which a line is narrower than the fit can hold.

        Parameters
        ----------
        z, line_widths
            The parameters of each spectrum, and the relative width of its lines.
        """
        continuum, *lines = self.parts(z).transpose(1, 0, 2)
        spectra = in_fine_groups(continuum)
        for line in lines:
            total = line.sum(axis=1, keepdims=True) + 1e-300
            offsets = GROUP_EDGES_MEV * total / (line @ ENERGIES_MEV[:, None] + 1e-300) - 1
            spectra += total * np.diff(ndtr(offsets / line_widths[:, None]))
        return spectra


class SpectrumPosterior:
    """The fluence in each fine group, on the nominal energy scale.

    Parameters
    ----------
    response
        The spectra, and their response.
    """

    def __init__(self, response: DetectorResponse) -> None:
        own = response.observables
        self.response, self.counts = response, np.concatenate([each.counts for each in own])
        self.backgrounds, self._extra = pooled([each.backgrounds() for each in own], own)
        self.backgrounds += response.faster_neutrons()
        self._errors, self.scatter = response.errors(0 * ENERGIES_MEV), 0.03
        self._errors = response.errors(self._fit(_Prior(_PEAKED)).neutrons)
        pilot = self._fit(_Prior(_PEAKED))
        self.scatter = self._likeliest_scatter(pilot)
        """The bins' relative scatter about the most supple fit, beyond their counting errors."""
        continua = [self._fit(_Prior(each)) for each in _CONTINUA]
        best = max(continua, key=lambda fit: fit.log_odds)
        counted = best.neutrons * response.efficiency_cm2
        self._fits = [*continua, *self._with_ends(counted), *self._humps(counted)]
        self._fits += self._with_lines(pilot.neutrons)
        log_odds = np.array([each.log_odds for each in self._fits])
        self._weights = softmax(log_odds)
        alone = self._fit(_Prior(None)).log_odds if self.backgrounds else -np.inf
        self.neutron_probability = float(softmax([log_odds.max(), alone])[0])
        """That there is more than background."""

    @property
    def neutrons(self) -> Floats:
        """The estimate: each prior's mode, weighted by its evidence."""
        width = np.array([np.sqrt(_NARROWEST_LINE * _LINE_WIDTH)])
        return np.asarray(self._weights @ [f.refined(f.z[None], width)[0] for f in self._fits])

    @property
    def expected(self) -> Floats:
        """The counts in each bin that go with the estimate, backgrounds included."""
        return np.asarray(self._weights @ [each.process.expected(each.z) for each in self._fits])

    @property
    def misfit(self) -> float:
        """How far the counts lie from any that neutrons could give, beyond counting errors."""
        best, smooth = self._fits[int(self._weights.argmax())], self.response.smooth_errors
        return float(np.hypot(self.scatter, np.std(best.z[-len(smooth) :] @ smooth)))

    @property
    def background_counts(self) -> Floats:
        """The fitted counts of each of the `backgrounds`."""
        levels = np.array(
            [f.process.groups(f.z)[_GROUPS * len(f.parts(f.z)) :] for f in self._fits]
        )
        return np.asarray(self._weights @ levels)

    def draws(self, count: int, random: Generator) -> tuple[Floats, Floats]:
        """Return draws of the neutrons per cm2 in each group, and of the counts in each bin.

        Parameters
        ----------
        count, random
            How many, and the generator to draw them with.
        """
        chosen = np.searchsorted(np.cumsum(self._weights), (np.arange(count) + 0.5) / count)
        found, expected = [], []
        for index, size in zip(*np.unique(chosen, return_counts=True), strict=True):
            fit, shape = self._fits[index], (size, len(self.counts))
            dispersion = fit.process.dispersion
            # Half a count among the empty bins, as under Jeffreys' prior, lets them vary too.
            empty = (self.counts == 0) * fit.process.expected(fit.z)
            counts = random.gamma(self.counts + empty / (1 + 2 * empty.sum()), size=shape)
            counts *= random.gamma(1 / dispersion, dispersion, size=shape)
            centres = random.standard_normal((size, len(fit.z)))
            z = fit.process.find_modes(counts, np.tile(fit.z, (size, 1)), centres)
            widths = np.exp(random.uniform(np.log(_NARROWEST_LINE), np.log(_LINE_WIDTH), size))
            found.append(fit.refined(z, widths))
            expected.append(fit.process.expected(z))
        return np.vstack(found), np.vstack(expected)

    def goodness(self, drawn_counts: Floats, bins: slice) -> GoodnessOfFit:
        """Return the goodness of the fit to one spectrum.

        Parameters
        ----------
        drawn_counts, bins
            The counts that `draws` gave, and that spectrum's bins.
        """
        centred = drawn_counts * self.expected / drawn_counts.mean(axis=0)
        scatter = self.scatter**2
        return goodness_of_fit(self.counts[bins], centred[:, bins], self._extra[bins], scatter)

    def _humps(self, counted: Floats) -> list[_Fit]:
        centre = float(np.average(ENERGIES_MEV, weights=counted + 1e-300))
        variance = np.average((ENERGIES_MEV - centre) ** 2, weights=counted + 1e-300)
        hump_mev = centre, max(float(np.sqrt(variance)), _NARROWEST_HUMP * centre)
        return [
            self._fit(_Prior(each, hump_mev=hump_mev, weight=_HUMP_WEIGHT)) for each in _ROUGH[:3]
        ]

    def _with_ends(self, counted: Floats) -> list[_Fit]:
        below = np.cumsum(counted)
        reach_mev = float(np.interp(0.99 * below[-1], below, COARSE_EDGES_MEV[1:]))
        weight = np.log(_END_STEPS[2]) / _END_RANGE
        return [
            self._fit(_Prior(modes, end_mev=step * reach_mev, weight=weight))
            for modes, step in product(_CONTINUA[1:5], _END_STEPS)
        ]

    def _with_lines(self, neutrons: Floats) -> list[_Fit]:
        """Put lines at the highest peaks of a supple fit, for as long as each is an improvement."""
        left = neutrons * self.response.efficiency_cm2
        found: list[_Fit] = []
        lines_mev: tuple[float, ...] = ()
        for count in range(1, _MOST_LINES + 1):
            near = np.abs(_LOG_MEV - _LOG_MEV[:, None]) < 5 * _LINE_WIDTH
            peak = int(np.argmax(near @ left))
            lines_mev += (float(np.average(ENERGIES_MEV, weights=near[peak] * left + 1e-300)),)
            left = left * (np.abs(_LOG_MEV - _LOG_MEV[peak]) > 15 * _LINE_WIDTH)
            weight = (np.sqrt(2 * np.pi) * _LINE_WIDTH / _LOG_RANGE) ** count
            for _ in range(3):
                fit = self._fit(_Prior(_SMOOTH, lines_mev, weight=weight))
                lines = fit.parts(fit.z)[1:] + 1e-300
                before, lines_mev = lines_mev, tuple(lines @ ENERGIES_MEV / lines.sum(axis=1))
                if np.allclose(before, lines_mev, rtol=_LINE_WIDTH / 2):
                    break
            if found and fit.log_odds < found[-1].log_odds:
                break
            found.append(fit)
        return found

    def _fit(self, prior: _Prior) -> _Fit:
        process = self._process(prior)
        z = process.find_modes(self.counts[None], np.zeros((1, len(process.modes))))[0]
        return _Fit(prior, process, z, process.log_evidence(self.counts, z) + np.log(prior.weight))

    def _process(self, prior: _Prior) -> FoldedProcess:
        """Join the parts, each of which has its own rows of the matrix, means and modes."""
        matrix, widths = self.response.matrix, np.log(np.diff(COARSE_EDGES_MEV))
        shapes = []
        if prior.modes is not None and prior.hump_mev:
            centre, width = prior.hump_mev
            offset = np.clip((ENERGIES_MEV - centre) / width, -_HUMP_REACH, _HUMP_REACH)
            trends = _HUMP_ERROR * offset, _HUMP_ERROR * offset**2 / 2
            shapes.append((widths - offset**2 / 2, [*trends, *prior.modes]))
        elif prior.modes is not None:
            mean = widths - ENERGIES_MEV / FALL_MEV
            mean -= np.logaddexp(0, np.log(ENERGIES_MEV / prior.end_mev + 1e-300) / _END_WIDTH)
            trends = ENERGIES_MEV / FALL_MEV, 0.7 * np.log(np.maximum(ENERGIES_MEV, 0.4))
            shapes.append((mean, [*trends, *prior.modes]))
        for energy_mev in prior.lines_mev:
            offset = np.log(ENERGIES_MEV / energy_mev) / _LINE_WIDTH
            shapes.append((widths - offset**2 / 2, [offset]))
        known = sum(each.counts for each in self.backgrounds if each.counts_error)
        signal = 1 + max(self.counts.sum() - known, np.sqrt(known))
        parts = []
        for mean, modes in shapes:
            counted = np.exp(mean) * matrix.sum(axis=1) + 1e-300
            # Modes that leave the counts' total alone make the search short.
            centred = modes - (modes @ counted / counted.sum())[:, None]
            level = np.log(signal / len(shapes) / counted.sum())
            parts.append((matrix, mean + level, np.vstack([0 * mean + _LEVEL_ERROR, centred])))
        for each in self.backgrounds:
            error = each.counts_error / each.counts if each.counts_error else _MODELLED_ERROR
            level = np.log(each.counts) - (0 if each.counts_error else error**2 / 2)
            parts.append((each.shape[None], np.array([level]), np.array([[error]])))
        rows, means, blocks = zip(*parts, strict=True)
        joined, errors = block_diag(*blocks), self._errors
        return FoldedProcess(
            matrix=np.vstack(rows),
            mean=np.concatenate(means),
            modes=np.pad(joined, ((0, len(errors)), (0, 0))),
            scales=np.pad(errors, ((len(joined), 0), (0, 0))),
            dispersion=self.scatter**2 + self._extra,
        )

    def _likeliest_scatter(self, fit: _Fit) -> float:
        """Return the scatter of the highest evidence, with the fit held where it is."""

        def log_evidence(scatter: float) -> float:
            dispersion = scatter**2 + self._extra
            shape, counts = 1 / dispersion, self.counts
            rest = gammaln(counts + shape) - gammaln(shape) - counts * np.log(shape)
            process = replace(fit.process, dispersion=dispersion)
            # Few counts say nothing of the scatter, which then stays small.
            return process.log_evidence(counts, fit.z) + float(rest.sum() - np.log(scatter))

        return float(max(_SCATTERS, key=log_evidence))

"""Made-up detectors, so that most tests need no reference data."""

import numpy as np
import pytest

from neutronid.core.bank import Bank, Template
from neutronid.core.spectra import Measurement, Spectrum


class Lab:
    """Two sources with exponential recoil spectra and Gaussian time-of-flight spectra."""

    edges = {"recoil": np.linspace(0.1, 3.5, 69), "tof": np.linspace(2, 10, 81)}  # noqa: RUF012

    def __init__(self):
        self.random = np.random.default_rng(0)

    def per_neutron(self, name, kind="recoil", edges=None, gain=1.0):
        edges = (self.edges[kind] if edges is None else edges) / gain
        if kind == "tof":
            centres = (edges[1:] + edges[:-1]) / 2
            peak = {"soft": 3.0, "hard": 6.0}[name]
            return 1e-6 * np.diff(edges) * np.exp(-0.5 * ((centres - peak) / 1.5) ** 2)
        return -1e-4 * np.diff(np.exp(-edges / {"soft": 0.4, "hard": 2.5}[name]))

    def bank(self, kinds=("recoil",), **fields):
        fields = {"origin": "table", "normalisation": "per_emitted"} | fields
        return Bank(
            templates=tuple(
                Template(
                    name=name,
                    family=name,
                    kind=kind,
                    edges=self.edges[kind],
                    values=self.per_neutron(name, kind),
                    **fields,
                )
                for name in ("soft", "hard")
                for kind in kinds
            )
        )

    def spectrum(self, rates, seconds, kind="recoil", edges=None, gain=1.0, more=0.0, **fields):
        edges = self.edges[kind] if edges is None else edges
        expected = np.zeros(len(edges) - 1)
        for name, rate in rates.items():
            expected += rate * seconds * self.per_neutron(name, kind, edges, gain)
        counts = self.random.poisson(expected * fields.get("acceptance", 1) + more).astype(float)
        return Spectrum(kind=kind, edges=edges, counts=counts, **{"live_time_s": seconds} | fields)

    def run(self, *arguments, **fields):
        return Measurement(name="run", spectra=(self.spectrum(*arguments, **fields),))


@pytest.fixture
def lab():
    return Lab()

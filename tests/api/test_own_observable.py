"""A user's own observable of one bin, with public names only."""

import numpy as np
import pytest

import neutronid

LIVE_TIME_S, DISTANCE_CM, RATE_PER_S = 10.0, 100.0, 2e5
# Counts for each emitted neutron. Only D-T's pass the threshold of Cu-63(n,2n), at 11 MeV.
EFFICIENCY = {"D-T": 1e-4}


class CopperFoil(neutronid.Observable):
    kind = "activation"

    def expected(self, source):
        return [EFFICIENCY.get(source.family, 0.0) * self.live_time_s]

    def backgrounds(self):
        return {"foil background": neutronid.BackgroundCounts(np.array([2.0]), relative_error=0.3)}


@pytest.mark.parametrize(("activations", "family"), [(202, "D-T"), (2, "alpha-Be")])
def test_one_bin_settles_what_a_short_spectrum_cannot(tmp_path, activations, family):
    bank = neutronid.bank_build("EJ-309", source=["Am-Be", "D-T"])
    edges = np.linspace(0.5, 1.0, 11)
    counts = np.array([2, 2, 1, 2, 1, 1, 2, 1, 1, 1])
    spectrum = neutronid.Spectrum(edges=edges, counts=counts, live_time_s=LIVE_TIME_S)
    options = {"bank": bank, "distance_cm": DISTANCE_CM, "band_mevee": (0.5, 1), "shield": "none"}
    assert neutronid.identify(spectrum, **options).present == ()

    foil = CopperFoil(counts=[activations], live_time_s=LIVE_TIME_S, exposure_error=0.1)
    result = neutronid.identify(spectrum, observables=[foil], output=tmp_path, **options)
    # Fourteen counts cannot rule out a spectrum that is not in the bank.
    unknown = next(m.probability for m in result.models if m.sources == ("unknown spectrum",))
    assert result.sources[0].name == family and result.sources[0].probability > 0.8 * (1 - unknown)
    assert unknown < 0.5
    assert [fit.kind for fit in result.fits] == ["recoil", "activation"]
    assert "activation" in (tmp_path / "report.html").read_text()

"""The transport and the shields against Geant4's tables, and templates against measured spectra."""

import numpy as np
from scipy.special import ndtr

from neutronid.banks.simulated.cache import physics_bank
from neutronid.core.binning import rebinned
from neutronid.core.detector.cells import Cell
from neutronid.physics.scintillators import scintillator_named
from neutronid.physics.shields import stated_layers, transfer_matrix
from neutronid.physics.transport import Target
from studies.reference import DATA

CELL = Cell(scintillator="EJ-309")
RESOLUTION = scintillator_named("EJ-309").resolution
ENERGIES_MEV = (1, 1.5, 2, 2.45, 3, 4, 5, 6, 7, 8, 10, 12, 14.1)
SOURCES = {"Cf-252": "cf252", "Am-Be": "ambe"}
SHIELDS = {"lead:5": "pb5", "iron:5": "fe5", "polyethylene:5": "pe5", "polyethylene:10": "pe10"}
THRESHOLDS_MEVEE = (0.1, 0.2, 0.5, 1, 2)


def table(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    columns = zip(*(line.split(",") for line in lines), strict=True)
    return {
        name: values if name == "case" else np.array(values, float) for name, *values in columns
    }


def spectrum(path, column):
    read = table(path)
    return np.r_[read["L_lo_MeVee"], read["L_hi_MeVee"][-1]], read[column]


def histories(data, case):
    read = table(data / "geant4" / "efficiency.csv")
    return read["histories"][read["case"].index(case)]


def smeared(edges, values, resolution, onto):
    centres = (edges[1:] + edges[:-1]) / 2
    below = ndtr((onto[:, None] - centres) / resolution.sigma_mevee(centres))
    return np.diff(below @ values)


def above(edges, values, threshold):
    return rebinned(values, edges, [threshold, np.inf])[0]


def merged_rms(edges, ours, reference, count, low):
    """Of the relative difference, in bins merged down from the end point to 2,500 counts (2 %)."""
    differences, mine, theirs = [], 0, 0
    for index in np.flatnonzero(edges[:-1] >= low - 1e-9)[::-1]:
        mine, theirs = mine + ours[index], theirs + reference[index]
        if theirs * count >= 2500:
            differences.append(mine / theirs - 1)
            mine = theirs = 0
    return np.sqrt(np.mean(np.square(differences)))


def agreement(data, case, edges, ours, reference):
    """The worst error of efficiency where Geant4 has 2,500 counts, and the rms of the spectrum."""
    count = histories(data, case)
    errors = [
        above(edges, ours, threshold) / above(edges, reference, threshold) - 1
        for threshold in THRESHOLDS_MEVEE
        if above(edges, reference, threshold) * count >= 2500
    ]
    return max(errors, key=abs), merged_rms(
        edges, ours, reference, count, 1 if case == "E14.1" else 0.2
    )


def line_agreement(data, energy_mev, count=2_000_000):
    case = f"E{energy_mev:g}"
    edges, reference = spectrum(data / "geant4" / "mono_smeared.csv", case)
    target, rng = Target([CELL]), np.random.default_rng(1)
    light = target.follow(target.beam(np.full(count, energy_mev), rng), rng).light_mevee
    light = light + RESOLUTION.sigma_mevee(light) * rng.standard_normal(len(light))
    return agreement(data, case, edges, np.histogram(light, edges)[0] / count, reference)


def template(name, cell=CELL):
    return next(each for each in physics_bank([cell]).templates if each.name == name)


def source_agreement(data, name):
    edges, reference = spectrum(data / "geant4" / "source_smeared.csv", SOURCES[name])
    ours = template(name)
    values = smeared(ours.edges, ours.values, RESOLUTION, edges) / Target([CELL]).beam_area_cm2
    return agreement(data, SOURCES[name], edges, values, reference)


def shield_agreement(data, name, shield):
    """Errors of the rate above 0.1 MeVee relative to bare, and of its share above 1 MeVee."""

    def figures(edges, bare, behind):
        rate = above(edges, behind, 0.1)
        return np.array([rate / above(edges, bare, 0.1), above(edges, behind, 1) / rate])

    path = data / "geant4" / "shield_light_spectra_folded.csv"
    edges, bare = spectrum(path, f"{SOURCES[name]}_bare")
    _, behind = spectrum(path, f"{SOURCES[name]}_{SHIELDS[shield]}")
    ours = template(name)
    # As a fit does it: the template's own neutrons, through the shield and then its response.
    (layer,) = stated_layers(shield)
    shielded = ours.neutrons.weights @ transfer_matrix(*layer) @ ours.response.counts_cm2
    mine = (smeared(ours.edges, values, RESOLUTION, edges) for values in (ours.values, shielded))
    return figures(edges, *mine) / figures(edges, bare, behind) - 1


def measured_spectra(data):
    """Scintillator, source, Geant4's table and column, and counts in 0.1 MeVee bins."""
    edges = np.arange(0.5, 10, 0.1)
    for source, column, reference in (
        ("Am-Be", "ambe", ("source", "ambe")),
        ("D-T", "dt", ("mono", "E14.1")),
    ):
        fine, counts = spectrum(
            data / "measured" / "ej301-events" / "spectra.csv", f"{column}_neutron"
        )
        yield "EJ-301", source, reference, edges, rebinned(counts, fine, edges)
    for source, stem in SOURCES.items():
        light, counts = table(data / "measured" / "ej309-spectra" / f"{stem}_traced.csv").values()
        order = np.argsort(light)
        logarithm = np.interp(edges[:-1] + 0.05, light[order], np.log(counts[order]), right=-np.inf)
        yield "EJ-309", source, ("source", stem), edges, np.exp(logarithm)


def best_fit(edges, values, data_edges, counts):
    """The rms of the log ratio with area and light scale free, and that scale."""
    fits = []
    for scale in np.arange(0.8, 1.2, 0.002):
        model = rebinned(values, edges * scale, data_edges)
        if model.min() > 0:
            fits.append((np.std(np.log(model / counts)), scale))
    return min(fits)


def measured_fits(data, fewest_counts):
    """Over the bins up to the first with too few counts."""
    for scintillator, source, (kind, column), edges, counts in measured_spectra(data):
        end = np.argmax(counts < fewest_counts)
        edges, counts = edges[: end + 1], counts[:end]
        fine, reference = spectrum(data / "geant4" / f"{kind}_smeared.csv", column)
        ours = template(source, Cell(scintillator=scintillator))
        mine = smeared(ours.edges, ours.values, ours.resolution, fine)
        fits = (best_fit(fine, values, edges, counts) for values in (mine, reference))
        yield f"{source}, {scintillator}, {edges[0]:.1f}-{edges[-1]:.1f} MeVee", *fits


def main():
    print("Against Geant4, 51 x 51 mm EJ-309. Targets: efficiency 3 %, spectrum 5 % rms")
    rows = [(f"{energy:g} MeV", line_agreement(DATA, energy)) for energy in ENERGIES_MEV]
    rows += [(name, source_agreement(DATA, name)) for name in SOURCES]
    for label, (efficiency, rms) in rows:
        print(f"  {label:9} worst efficiency {efficiency:+6.1%}   spectrum {rms:5.1%}")
    print("Behind shields. Target: 5 %")
    for name in SOURCES:
        for shield in SHIELDS:
            rate, hard = shield_agreement(DATA, name, shield)
            print(f"  {name:7} {shield:16} rate {rate:+5.1%}   hard fraction {hard:+5.1%}")
    print("Measured spectra, rms of the log ratio (light scale). Target: at most Geant4's + 0.02")
    for fewest_counts in (100, 10):
        print(f"  Bins of {fewest_counts} counts or more")
        for label, (ours, scale), (theirs, their_scale) in measured_fits(DATA, fewest_counts):
            print(
                f"    {label:30} {ours:.3f} ({scale:.2f})   Geant4 {theirs:.3f} ({their_scale:.2f})"
            )


if __name__ == "__main__":
    main()

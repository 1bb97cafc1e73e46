"""The measured beams of one energy in a BC-501A cell: D-D only near 2.5 MeV, and else a line."""

import neutronid
from studies.reference import DATA

LOWEST_MEV = 1.2


def beams():
    """Each beam's energy in MeV and its file, from `LOWEST_MEV` up."""
    paths = sorted((DATA / "measured" / "bc501a-beams").glob("*MeV*.csv"))
    return [(float(path.name.split("MeV")[0]), path) for path in paths]


def verdict(path):
    return neutronid.identify(path, scintillator="BC-501A", cell_mm=(111, 22), cross_checks=False)


def main():
    wrong = generators = lines = 0
    others = [mev for mev, _ in beams() if mev > LOWEST_MEV and not 2.25 <= mev <= 2.96]
    for energy_mev, path in beams():
        try:
            result = verdict(path)
        except neutronid.NeutronidError as error:
            print(f"{energy_mev:5} {error.cause[:100]}")
            continue
        print(f"{energy_mev:5} {result.sentence[:130]}", flush=True)
        is_dd = result.present == ("D-D",)
        wrong += len(result.present + result.one_of) > 1 or (is_dd and not 1.8 <= energy_mev <= 3.9)
        generators += is_dd and 2.25 <= energy_mev <= 2.96
        if result.present == ("monoenergetic",) and energy_mev in others:
            lines += abs(result.sources[0].energy_mev / energy_mev - 1) <= 0.15
    print(f"D-D outside 1.8-3.9 MeV, or a second source: {wrong} (target: none)")
    print(f"D-D at 2.25-2.96 MeV: {generators} of 6 (target: all)")
    print(f"Lines within 15 % of their energy: {lines} of {len(others)} (target: three quarters)")


if __name__ == "__main__":
    main()

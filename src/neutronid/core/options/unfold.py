"""The arguments of ``unfold``."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Literal

from neutronid.core.options.commands import Exporting, VerdictOptions, WithBackground, output_option
from neutronid.core.options.declaration import Option, Range, option, same_option
from neutronid.core.options.fit import THE_FIT
from neutronid.core.options.physics import BankBuildArguments
from neutronid.core.options.run import Data
from neutronid.core.options.values import Bank, PathText

_of_verdicts = partial(same_option, VerdictOptions)
_of_banks = partial(same_option, BankBuildArguments)


@dataclass(frozen=True)
class UnfoldArguments(WithBackground, Exporting):
    """The arguments of ``unfold``."""

    path: Annotated[
        Sequence[Data] | Data,
        Option("Raw runs, event lists or spectra.", "PATH", place="argument", repeatable=True),
    ]
    _: KW_ONLY
    output: PathText | None = output_option(
        "The folder for fluence.csv, report.html and result.json."
    )
    above_mev: float | None = option(
        "Report the neutrons above this energy; by default all that are well seen.",
        within=Range(0, 20, open_high=True),
    )
    scintillator: str | None = _of_verdicts(
        "scintillator",
        help="The detector's scintillator, such as EJ-309, from which its response is calculated.",
    )
    cell_mm: tuple[float, float] | None = _of_verdicts("cell_mm")
    bank: Sequence[PathText] | PathText | Bank = _of_verdicts(
        "bank", help="Take the response from a bank that `bank build` made."
    )
    kind: Literal["recoil", "tof"] | None = option(
        "The spectrum to unfold, if there are both; recoil if not given.", panel=THE_FIT
    )
    band_mevee: tuple[float, float] | None = _of_verdicts("band_mevee")
    tof_band_mev: tuple[float, float] | None = _of_verdicts("tof_band_mev")
    ignore: Sequence[Literal["gamma"]] = _of_verdicts(
        "ignore",
        help="Do not check the energy scale against the run's own Compton edges.",
        metavar="gamma",
    )
    gain_tolerance: float | None = _of_verdicts("gain_tolerance")
    shape_tolerance: float | None = _of_verdicts(
        "shape_tolerance", help="How well the response and its light curve are known, as in 0.05."
    )
    response: PathText | None = _of_banks("response")
    response_area_cm2: float | None = _of_banks("response_area_cm2")
    response_smeared: bool = _of_banks("response_smeared")

"""A bank from physics."""

from collections.abc import Sequence
from pathlib import Path

from neutronid.api.keywords import takes
from neutronid.banks.build import OwnResponse, build_bank, save_bank
from neutronid.banks.stated import stated_cells
from neutronid.core.bank import Bank
from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.layout import Detector
from neutronid.core.detector.light import LightCurve
from neutronid.core.errors import InputError
from neutronid.core.options.run import PathText, listed, require_positive
from neutronid.core.progress import Progress, silent
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.runtime.blas import one_blas_thread


@takes()
@one_blas_thread
def bank_build(
    scintillator: str | None = None,
    *,
    cell_mm: Sequence[float] | None = None,
    detector: PathText | Detector | None = None,
    light_curve: str | LightCurve | None = None,
    resolution: Sequence[float] | Resolution | None = None,
    source: PathText | Sequence[PathText] = (),
    response: PathText | None = None,
    response_area_cm2: float | None = None,
    response_smeared: bool = False,
    bank: PathText | Sequence[PathText] = (),
    output: PathText | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Bank:
    """Make templates of sources that were never measured, by Monte Carlo or from a response matrix.

    Parameters
    ----------
    scintillator
        EJ-301 (NE-213, BC-501A), EJ-309, EJ-276, stilbene, organic-glass or M600.
    cell_mm
        Diameter and depth of a cylinder, or the three sides of a bar; 51 x 51 unless stated.
    detector
        A detector or its file, whose cells give whatever the other arguments do not.
    light_curve
        The cell's own proton light, also as text: ``"exponential:0.817,2.63,0.297,1"``.
    resolution
        The cell's own (alpha, beta, gamma) of FWHM / L.
    source
        Names, energies (``"5MeV"``) or CSV files of spectra; every built-in source if empty.
    response
        A response matrix as CSV, in place of the Monte Carlo.
    response_area_cm2
        The area of the beam, if the matrix is per neutron, or 1 if it is in cm2. Without it the
        templates are shapes alone.
    response_smeared
        The matrix already includes the resolution.
    bank
        Bank files to mix in. Their templates replace those from physics of the same name.
    output
        A JSON file, or a CSV file, which leaves out the shields.
    overwrite
        Whether to replace even a file that is not neutronid's, or was edited since.

    Returns
    -------
    Bank
        Unsmeared counts per neutron/cm2, bare and behind shields, and the cosmic background.
    """
    require_positive("response_area_cm2", response_area_cm2)
    own = None
    if response is not None:
        own = OwnResponse(
            path=Path(response), area_cm2=response_area_cm2, is_smeared=response_smeared
        )
    elif response_area_cm2 is not None or response_smeared:
        raise InputError("--response-area-cm2 and --response-smeared need a --response")
    cells = stated_cells(scintillator, stated_detector(detector), cell_mm, light_curve, resolution)
    built = build_bank(cells, listed(source), own, [Path(path) for path in listed(bank)], progress)
    if output is not None:
        inputs = [*listed(source), *listed(bank), *listed(response or ())]
        save_bank(Path(output), built, [*map(Path, inputs)], overwrite)
    return built

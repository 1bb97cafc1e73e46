"""A bank from physics."""

import os
from pathlib import Path

from neutronid.api.keywords import takes
from neutronid.api.stages import optional_path
from neutronid.banks.build import OwnResponse, build_bank, save_bank
from neutronid.banks.stated import stated_cells
from neutronid.core.bank import Bank
from neutronid.core.errors import InputError
from neutronid.core.options.physics import BankBuildArguments
from neutronid.formats.memory import files_among
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.runtime.blas import one_blas_thread


@takes(BankBuildArguments)
@one_blas_thread
def bank_build(given: BankBuildArguments) -> Bank:
    """Make templates of sources that were never measured, by Monte Carlo or from a response matrix.

    Returns
    -------
    Bank
        Unsmeared counts per neutron/cm2, bare and behind shields, and the cosmic background.

    Examples
    --------
    >>> bank = neutronid.bank_build("EJ-309", source=["Cf-252", "D-T"])
    >>> {"Cf-252", "D-T"} <= {template.name for template in bank.templates}
    True
    """
    own, response = None, optional_path(given.response)
    if response:
        own = OwnResponse(
            path=response, area_cm2=given.response_area_cm2, is_smeared=given.response_smeared
        )
    elif given.response_area_cm2 is not None or given.response_smeared:
        raise InputError("--response-area-cm2 and --response-smeared need a --response")
    detector = stated_detector(given.detector)
    cells = stated_cells(
        given.scintillator, detector, given.cell_mm, given.light_curve, given.resolution
    )
    sources, banks = [os.fspath(each) for each in given.source], [*map(Path, given.bank)]
    built = build_bank(cells, sources, own, banks, given.progress)
    if given.output is not None:
        inputs = files_among(*map(Path, sources), *banks, response)
        save_bank(Path(given.output), built, inputs, given.overwrite)
    return built

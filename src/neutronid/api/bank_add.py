"""A measured run to a template in a bank."""

from pathlib import Path
from typing import Any

from neutronid.api.keywords import WITH_BACKGROUND, takes
from neutronid.banks.add import add_templates, measured_templates, options_for_bank
from neutronid.core.bank import Bank
from neutronid.core.options.run import PathText, RunOptions
from neutronid.core.progress import Progress, silent
from neutronid.runtime.blas import one_blas_thread


@takes(WITH_BACKGROUND)
@one_blas_thread
def bank_add(
    bank: PathText,
    path: PathText,
    *,
    name: str,
    emission_rate_per_s: float | None = None,
    background: PathText | None = None,
    replace: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Bank:
    """Fit a template to a run of one source (Appendix D of arXiv:2512.10044), and store it.

    Parameters
    ----------
    bank
        The bank's file, which is made if it is absent.
    path
        A raw run, an event list or a spectrum.
    name
        What a verdict will call the source.
    emission_rate_per_s
        With this and a live time, the template is absolute and fits give emission rates.
    background
        A run with the source taken away.
    replace
        Whether a template of the same name may be replaced.
    **options
        As for `neutronid.reduce`.
    """
    templates = measured_templates(
        Path(path),
        None if background is None else Path(background),
        name,
        emission_rate_per_s,
        options_for_bank(Path(bank), RunOptions(**options)),
        progress,
    )
    return add_templates(Path(bank), templates, may_replace=replace)

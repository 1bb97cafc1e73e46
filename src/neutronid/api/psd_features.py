"""A run to the features of its labelled pulses."""

from pathlib import Path
from typing import Any

from neutronid.api.keywords import RUN, takes
from neutronid.core.labels import Labels
from neutronid.core.options.run import PathText, RunOptions
from neutronid.core.progress import Progress, silent
from neutronid.runtime.blas import one_blas_thread
from neutronid.training.features import PulseFeatures, labelled_features


@takes(RUN)
@one_blas_thread
def psd_features(
    path: PathText,
    *,
    labels: PathText | Labels | None = None,
    gamma_run: PathText | None = None,
    progress: Progress = silent,
    **options: Any,
) -> PulseFeatures:
    """Return the features and labels on which to fit a classifier for ``psd=``.

    Parameters
    ----------
    path
        A raw run with neutrons and gammas.
    labels, gamma_run
        As for `neutronid.psd_train`. By default the labels are the run's own kSigma labels.
    progress
        Called with the task, the steps that are done and their total.
    **options
        As for `neutronid.reduce`.
    """
    gamma_path = None if gamma_run is None else Path(gamma_run)
    return labelled_features(Path(path), RunOptions(**options), labels, gamma_path, progress)

"""A run to the features of its labelled pulses."""

from neutronid.api.keywords import takes
from neutronid.api.stages import optional_input, run_options
from neutronid.core.options.commands import PsdFeaturesArguments
from neutronid.formats.memory import as_input
from neutronid.runtime.blas import one_blas_thread
from neutronid.training.features import PulseFeatures, labelled_features


@takes(PsdFeaturesArguments)
@one_blas_thread
def psd_features(given: PsdFeaturesArguments) -> PulseFeatures:
    """Return the features and labels on which to fit a classifier for ``psd=``.

    Without ``labels`` or a ``gamma_run``, the labels are the run's own kSigma labels.
    """
    path, gamma_run = as_input(given.path), optional_input(given.gamma_run)
    return labelled_features(path, run_options(given), given.labels, gamma_run, given.progress)

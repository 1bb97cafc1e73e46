"""A run to trained pulse-shape classifiers."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from neutronid.api.keywords import RUN, takes
from neutronid.core.labels import Labels
from neutronid.core.options.run import PathText, RunOptions
from neutronid.core.progress import Progress, silent
from neutronid.psd.results import PsdTraining
from neutronid.runtime.blas import one_blas_thread
from neutronid.runtime.outputs import REPORT_NAME, writing
from neutronid.training.train import FILE_NAMES, Recipe, stage_classifiers, train_classifiers


@takes(RUN)
@one_blas_thread
def psd_train(
    path: PathText,
    *,
    method: str | Sequence[str] = (),
    labels: PathText | Labels | None = None,
    gamma_run: PathText | None = None,
    layers: Sequence[int] | None = None,
    epochs: int | None = None,
    gamma: float | None = None,
    tune: bool = False,
    seed: int = 0,
    output: PathText | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> PsdTraining:
    """Train classifiers on a run's even events, and test them on its odd ones.

    Parameters
    ----------
    path
        A raw run with neutrons and gammas.
    method
        ``filter``, ``mlp`` or ``svm``, or several; by default all.
    labels
        A table with a column ``label``, the name of such a column in the run, ``"tof"`` for
        time-of-flight tags, or weights. By default the kSigma labels of arXiv:2506.13802.
    gamma_run
        A run of gammas alone, in place of ``labels``.
    layers, epochs, gamma
        The network's hidden nodes and steps, and the kernel's width; by default the paper's.
    tune
        Whether to try other values of those that are not given.
    output
        A folder for ``report.html`` and a file for each method, which ``psd=`` takes.
    **options
        As for `neutronid.reduce`.
    """
    run_options = RunOptions(**options)
    methods = list(dict.fromkeys([method] if isinstance(method, str) else method or FILE_NAMES))
    hidden = None if layers is None else tuple(layers)
    recipe = Recipe(layers=hidden, epochs=epochs, gamma=gamma, tune=tune, seed=seed)
    names = [REPORT_NAME, *(name for key, name in FILE_NAMES.items() if key in methods)]
    gamma_path = None if gamma_run is None else Path(gamma_run)
    with (
        nullcontext()
        if output is None
        else writing(Path(output), names, "psd-train", overwrite=overwrite)
    ) as outputs:
        result = train_classifiers(
            Path(path), run_options, methods, recipe, labels, gamma_path, progress
        )
        if outputs is None:
            return result
        from neutronid.report.sections.psd.training import training_page

        settings = {"labelled_by": result.labelled_by, **asdict(recipe)}
        stage_classifiers(outputs, result, run_options.provenance(Path(path)) | settings)
        outputs.text(REPORT_NAME, training_page(result))
        return replace(result, written=outputs.commit())

"""A fit's settings, and the models that they ask to be weighed."""

import math

from neutronid.core.errors import InputError
from neutronid.core.options.fit import FitOptions
from neutronid.core.progress import Progress, silent
from neutronid.inference.submodels.cases import Families, ModelSpace
from neutronid.inference.submodels.comparison import Effort, Ranking, rank
from neutronid.model.arrays import LINE, RIVALS, ForwardModel
from neutronid.model.models import model_of

_MOST_AT_ONCE = 3
"""The default for a large bank. A judgement: a spectrum seldom shows a fourth source."""
_MOST_MODELS = 5000
"""A judgement, which keeps a fit to minutes."""


def model_space(forward: ForwardModel, options: FitOptions) -> ModelSpace:
    """Return the models to be compared, or refuse if they are too many.

    Parameters
    ----------
    forward, options
        The counts with their candidates, and the fit's options.
    """
    families = len(set(forward.named_families) - {LINE})
    default = families if families <= model_of(options).all_subsets_up_to else _MOST_AT_ONCE
    most = min(options.max_sources or default, families)
    templates = sum(source.family not in (LINE, *RIVALS) for source in forward.sources)
    models = sum(math.comb(templates, size) for size in range(1, most + 1))
    if models > _MOST_MODELS:
        raise InputError(
            f"up to {most} of {templates} templates make {models:,} models, past the "
            f"limit of {_MOST_MODELS:,}: lower --max-sources, or use a smaller bank"
        )
    return ModelSpace(forward, most)


def prior_exponent(options: FitOptions) -> float:
    """Return lambda in the model prior, ``2 ** (lambda * sources)``.

    Parameters
    ----------
    options
        They state it, or else their model does.
    """
    stated = options.prior_exponent
    return model_of(options).prior_exponent if stated is None else stated


def compute_evidences(
    forward: ForwardModel,
    options: FitOptions,
    effort: Effort,
    progress: Progress = silent,
    required: Families = (),
) -> Ranking:
    """Return the models ranked by their evidence.

    Parameters
    ----------
    forward, options
        The counts with their candidates, and the fit's options.
    effort, progress
        How precisely to integrate, and what to tell of the work done.
    required
        A model that is computed however unlikely it is, with each other family added in turn.
    """
    space = model_space(forward, options)
    if required and required not in space.models:
        raise InputError(f"{' with '.join(required)} needs --max-sources {len(required) + 1}")
    near = [m for m in space.models if set(required) <= set(m) and len(m) <= len(required) + 1]
    ranking = rank(space, forward.counts, prior_exponent(options), effort, progress, near)
    if not ranking.fast:
        raise InputError("each model is zero in some bin that holds counts: raise --max-sources")
    return ranking

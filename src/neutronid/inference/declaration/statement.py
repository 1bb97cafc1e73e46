"""What a declaration says, in terms of a fit's candidates, and what else could be there."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neutronid.core.bank import Bank, Template
from neutronid.core.binning import centres, rebinned
from neutronid.core.errors import InputError
from neutronid.core.text import short_number
from neutronid.model.arrays import ForwardModel
from neutronid.model.folding import template_like
from neutronid.physics.items import ITEM_SHARES, item_parts
from neutronid.physics.scintillators import spelling_key
from neutronid.physics.sources import NEUTRON_SOURCES, source_named

_MAIN_SHARE = 0.3
"""A part of an item that emits less need not be seen, as fission in UF6. A judgement."""
_USUAL_SOURCES = ("Cf-252", "Am-Be", "D-D", "D-T")
"""They span what could be hidden beside an item, from the softest spectrum to the hardest."""
_ALIKE = 0.08
"""Templates whose cumulative shares differ nowhere by more are taken for one source. Published
light curves move a source's by up to 0.06, and Cf-252 differs from Am-Be by 0.2 or more."""
_ABOVE = {"recoil": 0.3, "tof": 1.5}
"""In MeVee and MeV: where templates are compared from, which is above the usual thresholds."""


@dataclass
class Statement:
    """A declaration, by family."""

    text: str
    """As it was given."""
    shares: dict[str, float] = field(default_factory=dict)
    """Each family's largest share of the neutrons of anything that was declared."""
    rates_per_s: dict[str, float] = field(default_factory=dict)
    """NaN for a family of which some rate was not given."""
    members: dict[str, set[str]] = field(default_factory=dict)
    """The sources of each family that were named."""

    @property
    def required(self) -> tuple[str, ...]:
        """The families that must be seen."""
        return tuple(family for family, share in self.shares.items() if share >= _MAIN_SHARE)


def statement_of(declared: Mapping[str, float | None], forward: ForwardModel) -> Statement:
    """Return what a declaration says of each family, or refuse a name that is not a candidate.

    Parameters
    ----------
    declared
        The names of sources, families or items, each with its neutrons a second if it has any.
    forward
        Holds the candidates.
    """
    named = [each for each in forward.sources if each.family in forward.named_families]
    families = {spelling_key(name): s.family for s in named for name in (s.family, s.name)}
    texts = (
        name if rate is None else f"{name} at {short_number(rate, 3)} n/s"
        for name, rate in declared.items()
    )
    said = Statement(" with ".join(texts))
    for name, rate in declared.items():
        parts = {name: 1.0} if spelling_key(name) in families else item_parts(name)[1]
        for part, share in parts.items():
            member, family = part, families.get(spelling_key(part))
            if family is None:
                member, family = _built_in(part)
            if family not in families.values():
                if share < _MAIN_SHARE:
                    continue
                raise InputError(_refusal(name, part, [each.name for each in named]))
            said.shares[family] = max(said.shares.get(family, 0.0), share)
            said.rates_per_s[family] = said.rates_per_s.get(family, 0.0) + share * (rate or np.nan)
            said.members.setdefault(family, set()).add(spelling_key(member))
    order = forward.families.index
    return replace(said, shares={f: said.shares[f] for f in sorted(said.shares, key=order)})


def with_usual_sources(bank: Bank) -> Bank:
    """Return a bank with a rough template for each usual source that it has nothing like.

    Parameters
    ----------
    bank
        It is returned as it is if it lacks none.
    """
    sources = [each for each in bank.templates if not each.is_background]
    models = {each.kind: each for each in sorted(sources, key=lambda each: bool(each.response))}
    added: list[Template] = []
    for source in (source_named(name, NEUTRON_SOURCES) for name in _USUAL_SOURCES):
        made = [template_like(each, source) for each in models.values()]
        if not any(_are_alike(one, other) for one in made for other in sources):
            added += made
    return replace(bank, templates=(*bank.templates, *added)) if added else bank


def _refusal(name: str, part: str, candidates: Sequence[str]) -> str:
    """Say that a part of what was declared is no candidate, and what may have been meant."""
    names = ", ".join(repr(each) if "," in each else each for each in candidates)
    refusal = (
        f"--declared {name}: {part} is not among the candidates in the fit range, which are "
        f"{names}."
    )
    if "," in name:
        return f"{refusal} Repeat --declared for each source."
    spellings = {spelling_key(each): each for each in (*candidates, *ITEM_SHARES)}
    is_known = spelling_key(name) in spellings or _is_built_in(name)
    near = [] if is_known else difflib.get_close_matches(spelling_key(name), spellings, n=1)
    return f"{refusal} Did you mean {spellings[near[0]]}?" if near else refusal


def _is_built_in(name: str) -> bool:
    return any(spelling_key(name) == spelling_key(each.name) for each in NEUTRON_SOURCES)


def _built_in(name: str) -> tuple[str, str]:
    """Return the name and the family of a built-in source; any other name is its own."""
    try:
        source = source_named(name, NEUTRON_SOURCES)
    except InputError:
        return name, name
    return source.name, source.family or source.name


def _are_alike(made: Template, own: Template) -> bool:
    if made.family == own.family or spelling_key(made.name) == spelling_key(own.name):
        return True
    if made.kind != own.kind:
        return False
    is_compared = centres(own.edges) > _ABOVE[own.kind]
    one, other = (
        np.cumsum(values * is_compared) + 1e-300
        for values in (rebinned(made.values, made.edges, own.edges), own.values)
    )
    return bool(np.abs(one / one[-1] - other / other[-1]).max() < _ALIKE)

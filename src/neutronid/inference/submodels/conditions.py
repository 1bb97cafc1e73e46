"""The states that a set-up may be in, each with its prior probability."""

from dataclasses import dataclass

from neutronid.model.arrays import ForwardModel, Materials
from neutronid.model.nuisances.surroundings import TYPICAL_SHIELD, stand_ins

_FAULT_CHANCE = 0.08
"""That a detector saturates or has lost its gain unnoticed. A judgement."""
_DISTORTED_CHANCE, _DISTORTED_SIZE = 0.012, 0.36
"""The odds and the relative shape error of a source that is not in the bank but
resembles one that is. They balance false names against lost ones in studies/strangers.py."""
_DOUBT_CHANCE = 0.01
"""That a companion does not follow the model, as when a board drops gammas. A judgement."""


@dataclass(frozen=True)
class Condition:
    """The state of the set-up, with its prior probability."""

    chance: float = 1.0
    shield: Materials = ()
    shape_size: float = 1.0
    """Over the largest that is tolerated."""
    faulty: bool = False
    is_any_shield: bool = False
    """Whether its shield stands for several, and has the chance of them all."""
    is_distorted: bool = False
    """Whether the shape error is so large that the sources are only a mean for an unknown one.
    Its companions are then free."""
    doubted: str | None = None
    """The kind of companion that contradicts the spectra, and is then free."""

    @property
    def is_forgiving(self) -> bool:
        """Whether it is sound, with the largest shape error that is tolerated."""
        return self.shape_size == 1 and not (self.faulty or self.is_distorted)


def conditions_of(forward: ForwardModel) -> tuple[Condition, ...]:
    """Return the states of a fit's set-up. The first is forgiving and, if it may be, shielded.

    Parameters
    ----------
    forward
        Its parameters say which states there can be.
    """
    least, most = forward.shape_error or (1.0, 1.0)
    is_unknown = any(each.shield for each in forward.parameters)
    fault = _FAULT_CHANCE * any(each.role == "fault" for each in forward.parameters)
    doubts = dict.fromkeys(each.doubted for each in forward.parameters if each.doubted)
    sound = (1 - fault - _DOUBT_CHANCE * len(doubts)) / 2
    states = [
        (sound, 1.0, False, None),
        (sound, least / most, False, None),
        (fault, least / most, True, None),
        *((_DOUBT_CHANCE, 1.0, False, kind) for kind in doubts),
    ]
    conditions = []
    for chance, size, faulty, doubted in states:
        groups = stand_ins(bool(forward.companions) and not doubted) if is_unknown else {}
        shields = {stand_in: sum(group.values()) for stand_in, group in groups.items()}
        conditions += [
            Condition(chance * part, shield, size, faulty, bool(shield), doubted=doubted)
            for shield, part in (shields | {(): 1 - sum(shields.values())}).items()
        ]
    shield = TYPICAL_SHIELD if is_unknown else ()
    distorted = Condition(_DISTORTED_CHANCE, shield, _DISTORTED_SIZE / most, is_distorted=True)
    return (*(each for each in conditions if each.chance), distorted)

"""How long work reports on itself, without knowing who listens."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a task's description, the steps done, and the steps in all."""

NOTICES = "neutronid"
"""The logger that tells, at level INFO, why there is a wait."""


def silent(task: str, done: int, total: int) -> None:
    """Show no progress.

    Parameters
    ----------
    task, done, total
        The task's description, the steps done, and the steps in all.
    """

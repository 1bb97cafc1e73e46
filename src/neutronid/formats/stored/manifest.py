"""What an event list of ours says of itself and of its parts."""

import json
from typing import Any, Literal

from pydantic import ValidationError, field_validator

from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError
from neutronid.core.origin import Origin, RunDates
from neutronid.core.text import encodable
from neutronid.core.values import Value
from neutronid.core.version import VERSION


class Part(Value):
    """The name and the length of one file of an event list."""

    name: str
    events: int


class Manifest(Value):
    """What an event list records about its run, beside the events."""

    format_version: Literal[1] = 1
    neutronid_version: str = VERSION
    parts: tuple[Part, ...]
    detector: Detector
    first_time_ps: int | None = None
    live_time_s: float | None = None
    live_time_origin: str
    blind_spots: tuple[str, ...] = ()
    """As `Spectrum.blind_spots`, of the run that the events came from."""
    warnings: tuple[str, ...] = ()
    inputs: dict[str, Any]
    job_key: str | None = None
    """A digest of the inputs and settings, by which the same job may use these events again."""
    neutrons: int | None = None
    """The good events that ``p_neutron`` counts, which shows whether that column was replaced."""
    whole_span: tuple[int, int] | None = None
    """As `Run.whole_span`."""
    dates: RunDates | None = None

    _as_text = field_validator("live_time_origin", "warnings", "inputs", mode="before")(encodable)


def parse_manifest(text: bytes, path: Origin) -> Manifest:
    """Return the manifest that some JSON holds.

    Parameters
    ----------
    text, path
        The JSON, and the list that it belongs to.
    """
    try:
        return Manifest.model_validate(json.loads(text))
    except (ValidationError, json.JSONDecodeError, UnicodeDecodeError) as error:
        cause = "its manifest is damaged, or was written by a later neutronid"
        raise InputError(cause, path) from error

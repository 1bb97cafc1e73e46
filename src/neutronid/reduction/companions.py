"""How the options that say how to read a run apply to its calibration and its background."""

from dataclasses import replace

from neutronid.core.errors import AbsentNameError, InputError
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.formats.columns import our_name
from neutronid.formats.opening import open_contents


def for_check_source(path: Origin, options: RunOptions) -> tuple[RunOptions, tuple[str, ...]]:
    """Return the options for a check source's run, and warnings on what became of ``--where``.

    One value picks a detector out of several, in this file as in the run. A range is a cut, which
    could take away the Compton edge.

    Parameters
    ----------
    path
        The check source's run.
    options
        The options of the run that it calibrates.
    """
    picks = {name: bounds for name, bounds in options.where.items() if bounds[0] == bounds[1]}
    own = _applicable_options(path, replace(options, where=picks))
    return own, tuple(
        f"--where {name} also selects the events of {path.name}."
        if name in own.where
        else f"--where {name} is not applied to {path.name}."
        for name in options.where
    )


def for_background(path: Origin, options: RunOptions) -> RunOptions:
    """Return the options for a background, which must pass the same cuts as the run.

    Parameters
    ----------
    path
        The background.
    options
        The run's options.
    """
    own = _applicable_options(path, replace(options, live_time_s=options.background_live_time_s))
    if lacking := options.where.keys() - own.where.keys():
        raise InputError(
            f"cannot be cut by --where {min(lacking)} as the run is; `reduce` each with its own "
            "options, and give their spectra",
            path,
        )
    return own


def _applicable_options(path: Origin, options: RunOptions) -> RunOptions:
    """For all of the file, and less whatever names something that it does not have."""
    options = replace(options, events=(None, None), time_s=(None, None))
    while options.columns or options.conversions or options.where or options.dataset:
        try:
            open_contents(path, options)
            break
        except AbsentNameError as error:
            fewer = _without(options, error.name)
            if fewer == options:
                raise
            options = fewer
    return options


def _without(options: RunOptions, absent: str) -> RunOptions:
    """A column's conversion and direction go with it: they are not those of any other."""
    columns = {
        given: name
        for given, name in options.columns.items()
        if absent not in (name, *name.split(":"))
    }
    gone = {our_name(given)[0] for given in options.columns.keys() - columns.keys()}
    return replace(
        options,
        columns=columns,
        conversions={
            given: conversion
            for given, conversion in options.conversions.items()
            if given != absent and our_name(given)[0] not in gone
        },
        where={name: bounds for name, bounds in options.where.items() if name != absent},
        dataset=None if options.dataset == absent else options.dataset,
        neutron_band=None if "psd" in gone else options.neutron_band,
    )

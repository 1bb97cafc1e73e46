"""The gamma and neutron bands in the plane of pulse size and PSD."""

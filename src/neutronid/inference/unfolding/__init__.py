"""The neutron spectrum at the detector, with no candidates."""

"""Finding pulses that pass the neutron cut and are not neutrons."""

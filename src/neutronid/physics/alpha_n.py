"""The neutron spectra of (alpha,n) reactions, in neutrons per 10,000 in groups from zero up."""

GROUP_MEV = 0.2

# Thick-target spectra that Jacobs and Liskien measured (Ann. Nucl. Energy 10 (1983) 541; EXFOR
# D0757), interpolated to the alpha lines of weapons-grade plutonium for oxygen and fluorine, and
# to those of Am-241 for C-13 and boron. They hold no scattering in the source.
OXYGEN = (
    388, 377, 403, 419, 347, 401, 494, 564, 693, 828, 894, 904, 808, 702, 591, 462, 318, 186,
    103, 62, 36, 17, 4,
)  # fmt: skip
FLUORINE = (
    693, 706, 788, 830, 956, 1174, 1270, 1093, 843, 627, 467, 292, 145, 68, 33, 14,
)  # fmt: skip
CARBON = (
    567, 506, 277, 78, 30, 30, 30, 30, 30, 30, 65, 133, 156, 196, 243, 324, 408, 461, 477, 445,
    406, 384, 378, 393, 388, 434, 444, 363, 258, 207, 183, 183, 202, 227, 272, 294, 248, 138,
    81,
)  # fmt: skip
BORON = (
    55, 72, 89, 125, 167, 184, 184, 210, 256, 318, 411, 534, 719, 864, 934, 895, 811, 699, 576,
    469, 375, 303, 263, 220, 137, 79, 24, 12, 8, 5, 2,
)  # fmt: skip

# The Am-Be spectrum of ISO 8529-1, times the ratio of Pu-Be to Am-Be that JENDL-5's cross sections
# give. Its mean is 4.29 MeV.
PU_BE = (
    237, 252, 245, 220, 188, 168, 153, 147, 165, 194, 209, 217, 239, 296, 368, 393, 350, 308,
    286, 268, 260, 273, 286, 291, 296, 283, 246, 209, 173, 132, 123, 173, 214, 202, 182, 181,
    189, 200, 202, 188, 157, 117, 80, 55, 42, 40, 47, 57, 60, 52, 39, 27, 15, 5,
)  # fmt: skip

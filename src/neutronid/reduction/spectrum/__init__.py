"""The recoil spectrum, and the part of it that can be used."""

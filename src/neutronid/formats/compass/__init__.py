"""The files of CAEN's CoMPASS."""

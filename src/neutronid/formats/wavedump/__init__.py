"""The files of CAEN's WaveDump."""

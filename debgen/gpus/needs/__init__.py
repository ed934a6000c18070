"""Whether a GPU has all that it needs of the files that debgen.formats has read.

check, inspect, slim, detect and doctor all take their answer from here.

requirements   what a set of files requires: code in every bundle, and sound kernel files
aotriton       what AOTriton's directories of kernels require
coverage       whether one GPU has that and, if not, what it lacks
"""

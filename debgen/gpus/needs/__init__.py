"""Whether a GPU has all that it needs of the files that debgen.formats has read.

check, inspect, slim, detect and doctor all take their answer from here.

reach          reads files on disk, with all that a program would reach from them
requirements   what a set of files requires: code in every bundle, and sound kernel files
tensile        what rocBLAS, hipBLASLt and hipSPARSELt open, and where
aotriton       what AOTriton opens
unit           the terms in which those state a need, and what is wrong with it
coverage       whether one GPU has all that and, if not, what it lacks
"""

"""What `debgen inspect` makes of the files that debgen.formats has read.

summary    where the bytes go, and the best remedy that needs no packs
choices    the five choices, their forecasts, and the one to take; `init` repeats that advice
report     all that is known of a set of files, and its JSON
display    its text
inputs     several inputs, of which some may be the packages of one library
"""

"""What `debgen inspect` makes of the files that debgen.formats has read.

The sizes and forecasts come from packs.summary and packs.choices.

report     all that is known of a set of files, and its JSON
display    its text
extract    their code objects, as plain files
inputs     several inputs, of which some may be the packages of one library
"""

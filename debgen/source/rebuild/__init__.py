"""The rebuild method: build once for each group, and activate one build on the user's machine.

    settings   its keys in debgen.yaml
    wiring     how debian/rules passes the ISA list, and what other groups must repeat
    builds     the groups to build, and the steps of each
    pitfalls   what in the maintainer's files reaches the first group only
    stanzas    the fields of its packages
    files, selector
               the generated files, and the tables of the selector among them
    attach     its changes to the maintainer's files

The scripts that it copies into a source package are in templates/.
"""

"""The Python behind dh/dh_debgen. It runs inside a package's build, from the top of its source.

    __main__    the command line that dh_debgen uses, which is no public interface
    build       the binary packages as debhelper describes them, and the notes between the steps
    cut         the first step, dh_debgen: cut the linked files
    divide      the second step, dh_debgen_installdeb: fill the groups and -common
    substvars   the relations and descriptions that debian/control leaves open

The work itself is in debgen.packs, which `debgen convert` shares.
"""

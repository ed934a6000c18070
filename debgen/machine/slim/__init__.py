"""Pack the GPU code of finished files: a library, a wheel, a directory, or a .deb's tree.

The packing itself is packs.packing's. This adds what a file needs outside a Debian package.

    plan         read the inputs and refuse what must be refused, before anything is written
    choice       which GPUs' code stays
    verdict      whether the GPUs that were asked for have all that they need
    destination  where a result goes, and what it may replace
    neighbours   what else has a claim on files that change in place: dpkg, and hard links
    batch        several inputs, or a directory of wheels
    job          carry out the plan for one input
    stage        write a tree's new files into a scratch directory
    carried      the copy of the loader that goes with them
    piprecord    pip's list of a wheel's files
    inplace, copy, wheel
                 put the staged files into the tree itself, a copy of it, or a new wheel
"""

"""Cut finished binaries down to some GPUs, for the stock HIP runtime.

`job.slim` is the way in for one input, and `batch.slim_all` for several.

    choice, datafiles, exclusions   what stays: of bundles, of per-ISA files, by the user's word
    files, tally                    slim one file after another, with binary.cut, and count
    verdict                         whether the GPUs that were asked for have all that they need
    deb, control                    a .deb, and its control files
    wheel, piprecord                a wheel, and pip's list of its files
    tree, inplace                   a directory: copied, or changed where it lies
    destination                     where a result goes, and what it may replace
"""

"""`debgen setup`: pack the installed GPU code, now and through every upgrade.

    settings    what to keep, from the options, the hardware and the last run
    unsplit     pack an installed package where it lies
    cuts        which packages are cut now, which must come back, and which are yet to be packed
    split       the marker, which makes apt fetch only the needed groups of split packages
    loader      keep the loader installed, which the cut files need
    fetching    bring code back, through apt
    plan        what would happen, and its wording
    actions     set up and undo
    hook        install apt's hook, so that it runs only root's own files
    release_0_2 the notice for a machine that debgen 0.2 set up
    after_apt   what the hook runs: `stamp` tells if anything has changed, and `upkeep` acts on it

`debgen.machine.setuprecord` is the account of it all.
"""

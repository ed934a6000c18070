"""`debgen setup`: keep only this machine's GPU code, now and through every upgrade.

    settings    what to keep, from the options, the hardware and the last run
    unsplit     slim an installed package in place, and tell what it has lost
    split       the marker, which makes apt fetch only the needed groups of split packages
    fetching    bring code back, through apt
    plan        what would happen, and its wording
    actions     set up, undo, and catch up after apt
    hook        install apt's hook, and tell quickly whether anything has changed
    after_apt   what the hook runs

`debgen.machine.setuprecord` is the account of it all.
"""

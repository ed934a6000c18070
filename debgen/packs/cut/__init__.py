"""Take GPU code out of finished files, while all host code and data keep their addresses.

    keep.keep_entries(region, repack.Selection(keep, transform), reader, sink)
        writes the file with the entries that keep(bundle) gives, for the stock runtime
    annex.replace_bundles(file, stub, records, redirection, sink)
        writes the file with a stub in place of all its bundles, for the loader of packs

Both read back what they wrote, with `verify`. What to keep is the caller's decision.

    repack     rewrites bundles            wrappers   finds what points at them
    layout     shrinks .hip_fatbin         hole       writes the file around the gap
    room       grows the program headers   imports    renames imported functions
    debugfile  keeps a separate debug file in step with the cut
"""

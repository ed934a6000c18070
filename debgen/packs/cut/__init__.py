"""Take GPU code out of finished files, while all host code and data keep their addresses.

    annex.replace_bundles(file, stub, records, redirection, sink)

writes the file with a stub in place of all its bundles, and reads back what it wrote.

    wrappers   finds what points at the bundles
    imports    renames imported functions, and adds the loader and its search path
    room       grows the program headers
    hole       writes the file around the gap that the bundles leave
    marks      keeps patchelf and strip from breaking the result
    sink       where the result goes
    verify     compares it with the input
    debugfile  keeps a separate debug file in step with the cut
"""

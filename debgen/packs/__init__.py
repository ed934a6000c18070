"""Cut the GPU code out of finished files, and put it into packs.

One linked file:

    cutter      cut it; the changes to its ELF structure are in cut/
    packwriter  write its packs, and read them back
    interface   what it asks of the loader, and which short cuts are safe for it
    table       what its stub tells the loader about each GPU
    paths       where its packs lie
    portable    the build of the loader that a wheel can carry

One tree, for every command that makes packs:

    packing     pack_tree(): cut every linked file, and compress Tensile's files
    tensile     whether and how those files are compressed

One package, for the add-on and for `debgen convert` alike:

    split       pack it, and send its data files to their groups
    datafiles   which data files belong to which group
    allocation  which targets went to which package
    divide      move all else to -common, and leave a metapackage
    scripts     maintainer scripts, as they move
    overrides   lintian overrides, as they move
    staging     move and write files in staged packages
    relations   the relations and descriptions of the results
    stanzas     their other fields
    manifest    the files in which they describe the split

Forecasts, for `debgen inspect`:

    summary     where a package's bytes go
    choices     what its maintainer can do about that
"""

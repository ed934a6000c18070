"""The packs method: build once, and cut the GPU code out of the finished files.

One linked file:

    cutter      cut it, write its packs, and read them back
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
"""

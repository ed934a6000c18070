"""GPU code inside ELF files, offload bundles, static archives, .debs, wheels and directories.

Nothing here needs ROCm. Start with `scan`, which reads any input, and `model`, which explains what
comes back. The other modules:

    elf, bundle, ccob, offload, codeobject, pack, stub, ar, deb, debbuild, wheel, tree
                 one format each
    frames       which bundles are compressed together in a pack
    tensilefile, tensilereader
                 Tensile's files when compressed, and the libraries that read them
    region, streams
                 bounds-checked access to part of a file, and compressed streams
    target_id, targets
                 LLVM's names for GPUs, and the one in a bundle entry's or a file's name
    kernelfiles, mentions
                 the per-ISA data files of kernel libraries, and what other files say of them
    strip        take debug information out of a code object
    join         cut files and packs, put together as the loader does
    links, listing, exclude
                 where a link or path in a listing leads, and which paths a pattern excludes
    faults, unopened
                 why code cannot load, and what was not read
    sample       how far code shrinks; here, because a .deb's file is at hand only during the scan

Whether a GPU can use what was found is for debgen.gpus.needs to say.

There are three levels of fault. An unreadable container, or a lone file, raises UserError. An
unreadable file inside a container sets `Member.error`. A broken code object inside a sound file
sets `Code.damage`. `limits` has the bounds that are checked before anything is allocated.

Memory does not grow with the size of a file. An ELF file keeps its section table at the end, so a
large one passes through one unnamed temporary file on its way out of a .deb or wheel.
"""

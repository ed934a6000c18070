"""GPU code inside ELF files, offload bundles, static archives, .debs, wheels and directories.

Nothing here needs ROCm. Import from the modules, so that a command loads only what it uses.

    scan.read_path(path, archmap, Scan(...)) -> Contents    any input, told by its contents
    scan.read_joined(path, archmap, ...)     -> Contents    the same, with cut files' packs
    scan.read_deb(path, archmap, Scan(...))  -> Contents    a .deb, in one pass
    deb.read_control(path)                   -> DebControl  its control.tar alone, at once

    Scan(symbols=True, want=lambda member: member.path.endswith(".manifest"), progress=callback)

`model` has what comes back, each field explained:

    Contents   kind, control, members
    DebControl fields (any letter case), files (shlibs, symbols, md5sums, scripts: bytes)
    Member     path, kind, size, mode, link, named_target, binary, content, error, .bundles
    Binary     kind, elf, bundles; stub and packs of a cut file; pack, the header of one
    ElfFacts   machine, type, soname, needed, rpath, runpath, build_id, exports, span
    Bundle     format, size, entries, .device_entries, .targets
    Entry      id, target, size, code
    Code       kind, target, version, debug_bytes, stripped, damage

The other modules:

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

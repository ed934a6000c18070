"""Source packages: `init`, `generate` and `revert`, and the add-on's steps in a build.

    tree       the files under debian/, with pending changes that are written all at once
    journal    what lets a rerun undo a write that was killed half way
    control, rules, changelog, config, state, cmake
               one file format each
    isa_lists  the ISAs that debian/rules asks for, as far as can be told without a build
    history    which packages the archive has seen
    recall     what can be known without state.json
    pitfalls   warnings about packaging that was right only before the split
    plan       read_plan(tree): the packages of the split
    stanzas, templates, architectures
               the generated stanzas, Jinja, and the CPU architectures that get a split
    editor, sync
               changes to the maintainer's stanzas, and to the generated text
    generate   update(tree): bring everything up to date
    adopt, library, scaffold
               debgen init: debgen.yaml, the package to split, and a first packaging
    prepare, rename, merge
               what follows when a package is added, renamed or taken out
    from_rebuild
               the move of a source that an earlier debgen split with the rebuild method
    revert     the way back
    advice     whether a split pays
    build_settings, addon/
               what the tree tells dh_debgen, and the Python behind that

Nothing here runs the package's own code: debian/rules is read, never executed.
"""

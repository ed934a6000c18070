"""`debgen check`: read the inputs, run the rules on them, and report.

    inputs     paths to subjects: Source, Build (the .debs of one version), Upload and Listing
    package    one binary package, from debian/control or a .deb
    split      the metapackage, -common and group packages of one library
    source, build, upload, unpack, makefile, archive
               what the rules can ask of each subject
    rule       the @rule decorator, and what a rule yields
    rules/     the rules, by topic
    inspect/   `debgen inspect`
    run        check(paths, options) -> CheckResult
    overrides, lintian, output, manual

Nothing here runs the package's own code.
"""

"""`debgen check`: read the inputs, run the rules on them, and report.

    inputs     from paths to subjects, which the rules judge
    subject    what the subjects `source` and `build` (the .debs of one version) have in common
    upload     the third subject: a .changes, with its .dsc
    package    one binary package, from debian/control or a .deb
    split      the metapackage, -common and group packages of one library
    archive    what apt's lists, or Packages files, hold
    unpack     debian/ from a source package
    recipes    the commands that a build runs
    rule       the @rule decorator, and what a rule yields
    rules/     the rules, by topic
    run        check(paths, options) -> CheckResult, with `overrides` and `lintian`
    output     the result as text, JSON and JUnit XML
    manual     the explanations of the tags
    inspect/   `debgen inspect`

Nothing here runs the package's own code.
"""

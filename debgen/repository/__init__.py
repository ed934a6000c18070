"""`debgen convert`: finished packages become an apt repository of split ones.

job         the way in: decide what each package needs, and do it
plan        this run's request, on top of what the repository remembers
single      the way in for `debgen slim X.deb`: one package, with no repository
inputs      .deb files, .changes files and names become Originals
archive     fresh lists of a suite, which machine.apt fetches and reads
unpack      put a stranger's package on disk safely
splitting   pack its GPU code with debgen.packs, and make the .debs
controls    their control files, and how they stand to Debian's own versions
versions    the version just above the original
loader      where the loader's package comes from
state       debgen.json: the inputs, the options, and what became of each package
directory   the repository's files, its index and its signature
enabling    the commands that let a machine use the repository
summary     the result, as text and as JSON
"""

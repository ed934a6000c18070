"""`debgen convert`: finished packages become an apt repository of split ones.

job         the way in: decide what each package needs, and do it
inputs      .deb files, .changes files and names become Originals
apt         ask apt and download with it, without root
unpack      put a stranger's package on disk safely
splitting   cut and divide it, with the add-on's own code in debgen.packs
controls    the parts' control files, and how they stand to Debian's own versions
versions    the version just above the original
assemble    make a .deb of a tree
loader      the loader's package: from apt, from this machine, or compiled
watcher     the package that reports newer versions in Debian, and leads back to them
repository  the directory: what it holds, its index and its signature
summary     the result, as text and as JSON
tools       run other programs
"""

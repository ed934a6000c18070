"""What is installed on a machine, and the commands that judge or change it.

detect/, doctor/, setup/, slim/   one command each
dpkg, apt      what the package managers know
installed      the GPU libraries that are installed
runtime        which release's HIP runtime there is
health         what stands between the GPUs and any library
marker         the empty package that makes apt fetch only this machine's groups
setuprecord    what `debgen setup` was asked to keep, and what it has cut
launch         the environment of `debgen run`
"""

"""Whether the GPU libraries that are really there serve some GPUs, and what to do if not.

This is the one source of advice on a machine's libraries. `debgen doctor` prints all of it, and
`debgen detect` a part.

asked       the GPUs that are asked about, and what the runtime takes each for
survey      reads a system, an image or a venv, and sorts its files into libraries
wheels      which wheel installed a file, and how to install it again
linker      whether the dynamic linker would find a cut library's loader
diagnosis   judges each GPU against each library, with debgen.gpus.needs.coverage
fixes       a fix: a command, or words
repairs     the fix for files that are lost, spoilt, misplaced or not installed
variables   the fix for sound files: an override, HSA_XNACK, or hiding a GPU
cautions    what is stale, and what fails only in some uses
saving      what `setup` or `slim` would free
output      the table, its text and its JSON
advice      the same in a few sentences, for detect
"""

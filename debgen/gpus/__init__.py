"""What is known of GPUs, which ones there are, and whether one has all that it needs.

archmap    groups, ISAs and suites, and the one rule for what code runs where
gpu        a GPU, and how the map identifies one
sysfs, kfd this machine's GPUs
names      the GPU for an ISA, a PCI ID or a product name
reports/   the GPUs in pasted text
visible    which GPUs the visibility variables leave to a program
override   the variables that make a GPU pass for another ISA
needs/     whether a set of files holds all that a GPU needs
targets    the text of `debgen targets`
"""

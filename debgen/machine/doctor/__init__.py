"""`debgen doctor`: whether the GPU libraries that are really there serve some GPUs.

survey      reads a system, an image or a venv, and sorts its files into libraries
diagnosis   judges each GPU against each library, with debgen.gpus.needs.coverage
fixes       the one command that brings a GPU's code back
output      the table, its text and its JSON
"""

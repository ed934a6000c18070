"""Describe the command line of the debgen that is imported."""

import click

from debgen.cli import COMMANDS, cli


def command_line():
    """For each "COMMAND --option" or "COMMAND argument number", how it is given."""
    described = {}
    for name in ("", *COMMANDS):
        command = cli.get_command(click.Context(cli), name) if name else cli
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        for parameter in command.params:
            is_argument = parameter in arguments
            spellings = (
                [f"argument {arguments.index(parameter)}"] if is_argument else parameter.opts
            )
            # click's versions differ in how they say "no default".
            default = parameter.default if isinstance(parameter.default, str | int) else None
            for spelling in spellings:
                described[f"{name} {spelling}".strip()] = {
                    "flag": getattr(parameter, "is_flag", False),
                    "many": parameter.multiple or parameter.nargs == -1,
                    "required": parameter.required,
                    "default": default or None,
                    "choices": list(getattr(parameter.type, "choices", ())),
                }
    return described

"""The manual pages, as groff prints them."""

import re
import subprocess

import click
import pytest

from debgen.cli import COMMANDS, cli
from tests.support.needs import need_tools
from tools import manpages, roff


def printed(source):
    need_tools("groff")
    result = subprocess.run(
        ["groff", "-man", "-ww", "-Tutf8", "-P-cbou"],
        input=source, capture_output=True, encoding="utf-8", check=True,
    )  # fmt: skip
    assert result.stderr == ""
    return result.stdout


def words(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def pages():
    return {name: printed(source) for name, source in manpages.pages().items()}


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_a_command_s_page_has_all_of_its_help(pages, name):
    command = cli.get_command(click.Context(cli), name) if name else cli
    page = pages[f"debgen-{name}.1" if name else "debgen.1"]
    headings = set(re.findall(r"^[A-Z ]+$", page, re.M))
    assert headings >= {"NAME", "SYNOPSIS", "DESCRIPTION", "OPTIONS", "EXIT STATUS", "EXAMPLES"}
    for piece in re.split(r"\n\s*\n|\x08|Examples?:|Exit\s+status:", command.help):
        assert words(piece) in words(page)
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            assert all(spelling in page for spelling in option.opts)
            assert words(option.help) in words(page)


@pytest.mark.parametrize("name", manpages.FORMATS)
def test_a_format_s_page_has_every_word_of_its_document(pages, name):
    document = (manpages.DOCS / manpages.FORMATS[name][0]).read_text().partition("\n")[2]
    # All but link targets, the languages of code blocks, and the heads of tables.
    document = re.sub(r"\]\(.*?\)|^```.*|^\|.*\n\|---.*", "", document, flags=re.M)
    shown = set(re.findall(r"\w+", pages[f"{name}.5"].lower()))
    assert set(re.findall(r"\w+", document.lower())) - shown == set()


def test_text_is_not_taken_for_roff():
    text = ".SH not a heading\n'quoted' \\fB \"é\" --flag `a` ~"
    page = printed("\n".join([".TH A 1 2026-01-01", *roff.example(text), ""]))
    assert words(text) in words(page)


def test_markdown_that_would_be_lost_stops_the_build():
    with pytest.raises(ValueError, match="image"):
        roff.from_markdown("![a chart](sizes.svg)")

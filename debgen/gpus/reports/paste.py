"""From the bytes of a paste to plain lines."""

import html
import re

from debgen.base.errors import UserError
from debgen.base.textfile import decode_lossy, unreadable

SIZE_LIMIT = 4 << 20

# A colour code: raw, or as a terminal, a log or a browser spells its escape character.
_COLOUR = re.compile(
    r"(?:\x1b|\^\[|\\e|\\033|\\x1[bB]|\\u001[bB]|ESC|\u241b|\ufffd)\[[0-9;?]{0,20}[A-Za-z]"
    r"|\[[0-9;]{1,11}m"
)
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_DATE_AND_TIME = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|\w{{3,5}}\.? +\d\d? )?{_TIME}"
# What is put before each line. A log's line often has several of these.
_PREFIXES = (
    r">",  # mail and Markdown
    rf"{_DATE_AND_TIME} [\w.-]{{1,64}} (?:[\w.@-]{{1,64}}\[\d{{1,9}}\]|kernel):",  # the journal
    rf"{_DATE_AND_TIME}(?: -)?",
    rf"\[(?:\w{{3}} )?{_DATE_AND_TIME}(?: \d{{4}})?\]",
    r"\[ {0,8}\+?\d{1,9}\.\d{3,6}\]",  # dmesg and Xorg
    r"\[?(?:DEBUG|INFO|WARN|WARNING|ERROR)\b\]?(?::| -)?",
    r"#\d{1,3} \d{1,5}\.\d{1,3}(?= )",  # docker build
    r"[a-z][a-z0-9_.-]{0,60}[-_]\d{1,3} +\|",  # docker compose
    r"\d{1,4}:(?= )",  # srun --label
    r"\(\w{1,40} pid=\d{1,9}\)",  # Ray and vLLM
    r":\d:[\w.]{1,40} *: *\d{1,5} *: *\d{1,20} us:(?: *\[[\w: ]{1,60}\])?",  # AMD_LOG_LEVEL
)
_MARGIN = re.compile(rf"^(?: {{0,8}}(?:{'|'.join(_PREFIXES)})){{1,20}}", re.MULTILINE)
_MARKUP = re.compile(
    r"`{3,}[a-z]{0,12}$|`+|</?(?:pre|code|details|summary|p|b)>|(?<!\*)\*\*(?!\*)|\\(?=[][_*])",
    re.MULTILINE,
)
# What an issue form brings along, and the reporter has not said: hints, and boxes left unticked.
_FORM_TEXT = re.compile(
    r"<!--(?:[^<]|<(?!!--)){0,4000}?-->|[(\[]e\.g\.[^()\[\]\n]{0,100}[)\]]|^ {0,8}[-*] \[ \] .*",
    re.MULTILINE,
)
_SPACE = re.compile("[\t\xa0\u2000-\u200a\u202f]")
_INVISIBLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u200b-\u200f\ufeff]")


def read(path: str) -> str:
    """The text of a file, or of standard input for "-"."""
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            return decode(file.read(SIZE_LIMIT + 1))
    except OSError as error:
        raise unreadable(error) from None


def decode(data: bytes) -> str:
    """Only a report's ASCII matters, so bytes of another encoding do no harm."""
    if len(data) > SIZE_LIMIT:
        raise UserError(
            f"larger than the limit of {SIZE_LIMIT >> 20} MiB for a report",
            remedy="keep only the output of rocminfo or lspci",
        )
    text = decode_lossy(data)
    sample = text[:4096]
    if len(re.findall("[\x00-\x07\x0e-\x1a]", sample)) * 50 > len(sample):
        raise UserError(
            "this is UTF-16 or binary data, not UTF-8 text",
            remedy="unpack it if it is compressed, or else save it as UTF-8",
        )
    return text


def clean(text: str) -> str:
    """Without colours, prefixes, markup and blank lines. A missing last newline stays missing."""
    text = _SPACE.sub(" ", re.sub(r"\r\r?\n?|<br ?/?>", "\n", text))
    if "&" in text:
        text = _SPACE.sub(" ", re.sub(r"&#?\w{2,6};", lambda m: html.unescape(m[0]), text))
    text = _INVISIBLE.sub("", _COLOUR.sub("", text))
    text = _FORM_TEXT.sub("", _MARKUP.sub("", _MARGIN.sub("", text)))
    return re.sub(r"\n(?: *\n)+", "\n", text)

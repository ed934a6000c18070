"""What the words before a GPU's name say of it: does the machine have that GPU?

Programs word this in countless ways, but with few words. The label nearest to the name decides
first, as in `gpu_type=` or `supported types:`, and then the sentence.
"""

import functools
import re
from enum import Enum, auto


class Role(Enum):
    REPORTED = auto()  # a program or a labelled field gives it as a device
    CLAIMED = auto()  # a person says so, in a sentence or under a form's heading
    UNCLEAR = auto()
    IN_PASSING = auto()  # in a question, a comment or a recommendation
    ELSEWHERE = auto()  # an earlier card, a wished-for one, or someone else's
    BUILT_FOR = auto()  # what some software supports or was compiled for


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


_BUILT_FOR = _words(
    r"(?<!not )support(?:s|ed|ing)?|targets|arch(?:itecture)?s|arch list|rocm arch(?= ?=)"
    r"|built(?! in (?:gpu|graphics))|requirements|benchmarks"
    r"|build(?:s|ing)?|compil\w+|bundled|offload\w*|mcpu|hipcc|clang|cmake|invalid target|minimum"
    r"|requires?|required|expected|only|allowed|valid|known|available (?!gpu|device)\w+|kernels?"
    r"(?= for)|default(?:s|ing)?|fall(?:ing|s)? ?back|overrid\w+|spoof\w*|such as|e g|example"
    r"|hip(?:v \d)? amdgcn|recommended|tested|(?<!vga )compatible|x rocm gpu architecture"
    r"|compatibility (?:with|of)"
)
_DETECTED = _words(r"(?<!not )(?:detect\w*|found|discovered|enumerated|unsupported|but got)")
_DEVICE = _words(
    r"[ide]?gpus?|graphics?|video|cards?|devices?|adapters?|renderer|accelerators?|agents?|apu"
    r"|hardware|display|chipset|vga|amdgpu|cuda|rocm ?\d|hip|vulkan|opencl|gfx(?! \d{3})|gcn|isa"
    r"|compute|arch|architecture"
)
# These do for a product's name, but not for a bare ISA: files and CI jobs are named after those.
_PROPERTY = _words(r"name|model|product|description|system|host|machine|driver")
_GPU_ONLY = _words(r"[ide]?gpus?|graphics?|video")
_ELSEWHERE = _words(
    r"old|older|previous(?:ly)?|used to|replaced|sold|(?:upgraded|switched|coming) from|had"
    r"|buy(?:ing)?|plan(?:ning)?|consider(?:ing)?|thinking|would|if|whether|friend|someone|anyone"
    r"|your?|another (?:machine|pc|system|computer)|(?:do|does|did) ?n[o ]t (?:have|own)|without"
    r"|disabled?|unlike|instead of|compared|than|vs"
)
_FORMER = re.compile(r"\b(?:previously|formerly|before that)(?: an?)?$")
_CHANGED_FROM = re.compile(
    r"\b(?:upgrad|switch|chang|mov|swapp|went)\w*(?: \w+){0,3} from(?: \w+){0,2}$"
)
_PRICE_OR_SPEED = re.compile(
    r"[$\u20ac\xa3] ?\d{3}|\d ?(?:(?:tok|tokens|t|it)/s|fps)\b", re.IGNORECASE
)
_OWNED = re.compile(
    r"\b(?:my|our|(?:i|we)(?: ve)? (?:have|own|got|use|run|bought)(?: got)?|using|running on"
    r"|(?:it|which|that|machine|system|laptop|pc|server|node) has|(?:with|on) (?:an?|two|\d ?x)"
    r"|(?:gpu|card|device)s? (?:is|are))"
    r"(?: (?:an?|the|two|\d ?x?|new|amd|gpu|card|single|dual|\w+ \d+ ?gb"
    r"|dedicated|discrete|graphics|video))*"
    r"(?: (?!and|but|not?\b)\w+)?$"
)
# With these anywhere in a sentence, a product that follows is the writer's, unless it is hearsay.
_FIRST_PERSON = _words(
    r"(?:i|we)(?: m| am| are| re| ve)?(?: also| just| currently| recently)? "
    r"(?:have|own|got|use|using|run|run+ing|bought|installed|on)|im (?:using|run+ing|on)"
    r"|(?:my|our|the) (?:\w+ )?(?:system|setup|specs?|env|environment|machine|pc|laptop|server|rig)"
    # People drop the subject. A card that it fails on is theirs; one that it works on need not be.
    r"|^(?:have|got|running)|(?:fails|failed|crashes|hangs|error|bug) on"
)
_QUESTION = re.compile(
    r"^(?:(?:does|will|would|should|is|are)(?! not\b| n t\b| t\b)"
    r"|(?:can|could|do|has|have) (?:i|we|you|it|anyone|someone)|(?:what|how) about)\b"
)
_ASKS_WHICH = re.compile(r"^(?:which|what|best)\b(?!.*\b(?:you|your)\b)")
_MINE = re.compile(
    r"\b(?:my|our|(?<!can )(?<!could )(?<!should )(?<!do )(?<!if )(?:i|we)(?: ve| m| am| are| re)? "
    r"(?:have|own|got|use|using|run|running|bought))\b(?: \w+){0,4}$"
)
_RECOMMENDATION = re.compile(
    r"(?:gpus? |cards? )?(?:support$|(?:or|and) (?:better|later|newer|higher|above|up)\b"
    r"|(?:is |are )?(?:recommended|required)$)"
)
# What pads a logo's or a table's columns is no comment, though it may have the same signs.
_IN_A_COMMENT = re.compile(r"(?:^| )(?:#(?! ?\d)|//|/\*) ?(?:\w(?:(?!  ).)*)?$")
_HEARSAY = _words(r"that|read|heard|seen|saw|reports?|people|users|others?|not|no|never|like|but")
_PROSE = _words(
    r"i|we|you|my|the|an?|is|are|was|it|this|that|and|but|or|have|has|does|on|of|to|for|with"
)
SENTENCE_END = re.compile(r"[.!?](?: +(?=[A-Z])|$)")
# A field's name, and what may stand between it and a GPU's: a number, "cuda:0", a board's maker.
_LABEL = re.compile(
    r"([^:=,;|]{0,60})(?:[:=]|(?<=\w) {2,}|\|)[\W\d]{0,24}(?:\w+:\d+ )?(?:[A-Z][\w+-]* ){0,4}$"
)


def plain(text: str) -> str:
    """Lower-case words, so that gcnArchName, GPU_TARGETS= and GPU0 fall apart."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d+\b)|(?<=-D)(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[^\W_]+|=", spaced.lower()))


def is_prose(line: str) -> bool:
    return len(_PROSE.findall(line.lower())) > 2


def compares_cards(line: str) -> bool:
    """Whether the line may be a row of a price list or of a benchmark's results."""
    return bool(_PRICE_OR_SPEED.search(line))


def says_detected(before: str) -> bool:
    """Whether a list that follows is of a machine's devices."""
    return bool(_DETECTED.search(plain(before)))


def names_graphics(before: str) -> bool:
    """Whether the label is a GPU's, so that a processor's name stands for its graphics."""
    return bool(_GPU_ONLY.search(plain(before[-30:])))


def changes_subject(gap: str) -> bool:
    """Whether the words between two names show that they are not of one device."""
    words = plain(gap)
    joined = re.search(r"\b(?:and|or|but|vs|to|as|like)\b", words)
    return bool(joined or _BUILT_FOR.search(words) or _ELSEWHERE.search(words))


def is_in_passing(line: str, start: int, end: int) -> bool:
    """Whether the names at line[start:end] are only asked about, commented on or recommended."""
    left = line[max(0, start - 200) : start]
    before = SENTENCE_END.split(f"{left}A")[-1][:-1]
    after = re.match(r"(?:(?![.!?](?: |$)).)*[.!?]?", line[end : end + 200])
    assert after
    words, label = plain(before), plain(_label(before))
    if _MINE.search(words):
        return False
    if _IN_A_COMMENT.search(left) or _RECOMMENDATION.match(plain(after[0])):
        return True
    if _DEVICE.search(label) or "?" in before:  # a field, or the answer to a form's question
        return bool(_ASKS_WHICH.search(label)) and after[0].endswith("?")
    return after[0].endswith("?") or bool(_QUESTION.search(words))


def speaks_of_graphics(text: str) -> bool:
    return bool(_GPU_ONLY.search(plain(text)) or re.search(r"\b(?:AMD|amdgpu|VGA)\b", text))


def last_words(before: str) -> str:
    """What a program puts before each of its devices: "device 0", "cuda 1", "device name"."""
    return " ".join(plain(before).replace("=", "").split()[-2:])


def is_name_field(before: str) -> bool:
    """Whether the label is just "Name", which says nothing of what kind of thing has that name."""
    return plain(_label(before) or before) == "name"


def is_replacement(before: str, gap: str) -> bool:
    """Whether a name follows "upgraded from", another name and this gap."""
    return bool(_CHANGED_FROM.search(plain(before))) and plain(gap).startswith("to")


def next_heading(heading: str, line: str) -> str:
    """The heading that holds below a line which names no GPU."""
    line = line.strip()
    if re.fullmatch(r"[-=|:+ ]*", line):  # an underline, or a table's rule
        return heading
    # A list of what is supported goes on through other items, a table's header and subheadings.
    is_title = len(heading) <= 80 and (heading.startswith("#") or heading.endswith(":"))
    if is_title and role_of_heading(heading) is Role.BUILT_FOR:
        is_minor = line.startswith(("- ", "* ")) or re.fullmatch(r"\w+(?: \w+)?:", line)
        words = plain(line)
        is_about_a_machine = _DEVICE.search(words) or re.search(r"\b(?:my|system|specs)\b", words)
        if line.startswith("|") or (is_minor and not is_about_a_machine):
            return heading
    return line


@functools.lru_cache(maxsize=64)  # It is asked of every line of a list.
def role_of_heading(heading: str) -> Role:
    """For a name that starts a line, below "### GPU" or "Supported targets:"."""
    words = plain(heading)
    if _BUILT_FOR.search(words) and not _DETECTED.search(words):
        return Role.BUILT_FOR
    if re.fullmatch(r"unsupported \w+s", words):
        return Role.BUILT_FOR
    if _ELSEWHERE.search(re.sub(r"\byour?\b", "", words)):
        return Role.ELSEWHERE
    # A long line is a sentence and no heading, unless it is the command that printed the name.
    is_heading = len(words) <= 60 or re.match(r"\s*(?:\S*[$>] |python)", heading)
    return Role.CLAIMED if is_heading and _DEVICE.search(words) else Role.UNCLEAR


def role_after(before: str, *, prose: bool, bare: bool) -> Role:
    """`before` is the sentence since the last name in it. `bare`: only an ISA follows."""
    words = plain(before)
    label = _label(before)
    if prose and _ELSEWHERE.search(words) and not _DEVICE.search(plain(label)):
        return Role.ELSEWHERE
    if _FORMER.search(words):
        return Role.ELSEWHERE
    if role := _role_of_label(label, bare):
        return role
    if _OWNED.search(words) and not _BUILT_FOR.search(" ".join(words.split()[-5:])):
        return Role.CLAIMED
    if _BUILT_FOR.search(words):
        return Role.BUILT_FOR
    owner = _FIRST_PERSON.search(words)
    if owner and not bare and not _HEARSAY.search(words, owner.end()):
        return Role.CLAIMED
    near = " ".join(words.split()[-3:])
    if _DETECTED.search(near) or (_DEVICE.search(near) and not prose):
        return Role.REPORTED
    return Role.UNCLEAR


def _label(before: str) -> str:
    """The field's name, if the text ends in one. That of an assignment keeps its "="."""
    match = _LABEL.search(before[-100:])
    if match is None:
        return ""
    # In `a=1 b=2`, the words before the last are the previous value.
    is_assignment = match[0][len(match[1])] == "=" and not match[1].endswith(" ")
    return f"{match[1].split(' ')[-1]}=" if is_assignment else match[1]


def _role_of_label(label: str, bare: bool) -> Role | None:
    words = plain(label)
    detected = _DETECTED.search(words)
    if _BUILT_FOR.search(words) and not (detected and _DEVICE.search(words)):
        return Role.BUILT_FOR
    # What someone sets, or compiles for, is often their GPU, but need not be.
    is_setting = re.fullmatch(r"\W*[A-Z_]+=", label) or re.search(r"\btarget\b(?! version)", words)
    is_cmakes = label.startswith("-- ")
    if (is_setting or is_cmakes) and bare and not detected:
        return Role.UNCLEAR
    if _ELSEWHERE.search(re.sub(r"\byour?\b", "", words)):
        return Role.ELSEWHERE
    is_device = _DEVICE.search(words) or (_PROPERTY.search(words) and not bare)
    return Role.REPORTED if is_device else None

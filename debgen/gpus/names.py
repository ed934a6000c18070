"""From what people and tools call a GPU to its ISA. An ambiguous name picks none."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from debgen.base.errors import UserError, suggest
from debgen.formats.target_id import Target
from debgen.gpus.archmap import ArchMap
from debgen.gpus.gpu import Gpu, Survey, by_pci_id, find_isa, rank, with_isa

TOO_OLD = ""  # in a set of ISAs: a chip from before GCN

_FILLER = frozenset(
    ("amd", "ati", "radeon", "instinct", "graphics", "series", "gpu", "accelerator", "oam", "oem",
     "vf", "mxgpu")
)  # fmt: skip
# Short words that may follow a product's name and still mean that product, unlike XT or M.
_HARMLESS = frozenset(("oc", "sp", "gb", "ws", "red", "rx", "mi"))
# NVIDIA has a 610M, 680M and 780M too, and Intel a Pro 580.
_OTHER_MAKERS = frozenset(
    ("nvidia", "geforce", "gt", "gtx", "rtx", "quadro", "tesla", "intel", "iris", "arc")
)
# What people and shops put around a product's name: its board's maker, a count, its memory.
_TRIMMINGS = re.compile(
    r"\b(?:asrock|asus|gigabyte|msi|powercolor|sapphire|xfx|by|pulse|nitro|liquid|dual|slot|oc"
    r"|apu|[id]gpu|igp|\d ?x|x\d|\d{1,3} ?gb?)\b"
)
_MOBILE = frozenset(("mobile", "mobility", "laptop", "notebook"))
_VENDOR = re.compile(r"^.*\[AMD/ATI\] *", re.IGNORECASE)
_EMBEDDED_PCI_ID = re.compile(r"(?:\b1002:|\bven_1002&dev_)([0-9a-f]{4})\b")
_PCI_ID = re.compile(r"\[?(?:(?:0x)?([0-9a-f]{4}):)?(0x)?([0-9a-f]{4})\]?")
# A line from lspci has commas of its own: in the vendor's name, and within brackets.
_SEPARATOR = re.compile(
    r"(?:[,;](?! (?:Inc|Ltd)\b)|\s(?:and|[+&])\s|&(?=gfx))(?![^[]*\]|[^(]*\))", re.IGNORECASE
)
# A processor with the graphics that its name may go on to give.
CPU = (
    r"(?:(?:Ryzen|Athlon)(?: ?\(TM\)|\u2122)?|AI(?=[ -]?(?:Max|[579] )))"
    r"(?:[ _-]{0,2}(?:AI|Max\+?|Embedded|Threadripper|PRO|HX?|R?[3579](?!\d)))*[ _-]{0,2}"
    r"(?P<cpu_model>Z\d(?: (?:Extreme|Go|A)\b)?|[VR]?\d{3,4}(?:[A-Z]{1,3}(?:3D)?)?)\b"
    r"(?: (?:w/|with) (?P<cpu_graphics>Radeon(?: ?\(TM\))?(?: (?:Vega|\d{1,4}[MS]?\b))*))?"
)
_CPU = re.compile(CPU, re.IGNORECASE)
# An ISA beside a product's name, as PyTorch and debgen itself print it.
_EMBEDDED_TARGET = re.compile(r"[(\[]?\b(gfx[0-9a-f]{3,5}(?::[a-z]+[+-])*)[)\]]?", re.IGNORECASE)
_FORMS = 'give an ISA (gfx1030), a PCI ID from `lspci -nn` (1002:73bf) or a product ("RX 6800 XT")'


def _words(text: str) -> list[str]:
    """Runs of letters or digits, so that RX6800XT and "rx 6800 xt" are the same."""
    # The brand may be joined to the model, as in "radeonvii". Mesa's radeonsi is no product.
    text = re.sub(r"\((?:tm|r)\)|radeon(?!si)|instinct", " ", text[:200].lower())
    return [word for word in re.findall(r"[a-z]+|[0-9]+", text) if word not in _FILLER]


@functools.lru_cache(maxsize=4096)
def _key(text: str) -> str:
    return "".join(_words(text))


class Names:
    """The map's codenames and product names. Each look-up gives the ISAs that may be meant."""

    def __init__(self, archmap: ArchMap) -> None:
        self.archmap = archmap
        self._codenames = {_key(name): {TOO_OLD} for name in archmap.too_old_codenames}
        self._products: dict[str, set[str]] = {}
        self._short: dict[str, set[str]] = {}  # without "RX" or "Pro"
        self._cpus: dict[str, set[str]] = {}
        self._integrated: set[str] = set()
        for isa in archmap.isas.values():
            for name in isa.codenames + isa.aliases:
                self._codenames.setdefault(_key(name), set()).add(isa.name)
            for key in map(_key, isa.products + isa.models + isa.integrated_models):
                self._products.setdefault(key, set()).add(isa.name)
                short = re.sub(r"^(rx|pro|aipro|firepro)", "", key)
                if not short.isdecimal():
                    self._short.setdefault(short, set()).add(isa.name)
            for model in isa.cpus:
                self._cpus.setdefault(_key(model), set()).add(isa.name)
            self._integrated.update(map(_key, isa.integrated_models))

    def codename(self, text: str) -> set[str]:
        """By the codename that starts the text, as in "Navi 21 GL-XL"."""
        words = _words(text)
        for end in range(min(len(words), 4), 0, -1):
            key, rest = "".join(words[:end]), words[end:]
            if key in self._codenames and not (rest and rest[0].isdecimal()):
                return self._codenames[key]
        return set()

    def product(self, text: str) -> set[str]:
        """By the product names in the text."""
        words = _words(text)
        keys = ["".join(words[start:end]) for start, end in self._spans(words)]
        return {isa for key in keys for isa in self._products[key]}

    def short_product(self, text: str) -> set[str]:
        """By a product's name without its series, as "7900 XTX"."""
        return self._short.get(_key(re.sub(r"(?i) \d\d ?GB$", "", text)), set())

    def pci_id(self, device: str) -> set[str]:
        if device in self.archmap.too_old_pci:
            return {TOO_OLD}
        return {self.archmap.pci[device].name} if device in self.archmap.pci else set()

    def cpu(self, text: str) -> set[str]:
        """The graphics of the Ryzen or Athlon that the text names."""
        match = _CPU.search(text[:200])
        if match is None:
            return set()
        # The model comes first: processors of two ISAs have a "Vega 8".
        return self._cpus.get(_key(match["cpu_model"])) or self.product(match["cpu_graphics"] or "")

    def _spans(self, words: list[str]) -> Iterator[tuple[int, int]]:
        """Where the words name a product, each time by its longest name."""
        if _OTHER_MAKERS.intersection(words):
            return
        start = 0
        while start < len(words):
            for end in range(min(len(words), start + 6), start, -1):
                known = "".join(words[start:end]) in self._products
                if known and not _is_suffix(words[end : end + 1]):
                    yield start, end
                    start = end - 1
                    break
            start += 1

    def device(self, text: str) -> set[str]:
        """By a name as in pci.ids, "Codename [Product/Product]", or by either half alone."""
        chip, bracket, products = text.partition("[")
        if not bracket and re.search(r"radeon|instinct|graphics", chip, re.IGNORECASE):
            return self.product(chip)
        by_chip = self.codename(chip)
        if len(by_chip) == 1:
            return by_chip
        listed = products.partition("]")[0] if bracket else chip
        by_product = set().union(*(self.product(name) for name in listed.split("/")[:20]))
        return (by_chip & by_product) or by_chip or by_product

    def typed(self, text: str) -> set[str]:
        """By what a person typed, which may be either kind of name, or a shop's title."""
        text = _VENDOR.sub("", text)
        if "[" in text:
            return self.device(text)
        if found := self._exact(text):
            return found
        if _CPU.search(text):
            return self._beside_cpu(text)
        trimmed = _TRIMMINGS.sub(" ", text.lower())
        found = self._sole_product(text) or self._exact(trimmed) or self._sole_product(trimmed)
        # 7840HS can only be a Ryzen, but Intel too has processors like the 7500U.
        if not found and re.fullmatch(r"\d{4}(?:hs|x3d|g|ge)|(?:hx)3\d\d", _key(text)):
            return self._cpus.get(_key(text).removeprefix("hx"), set())
        return found

    def _beside_cpu(self, text: str) -> set[str]:
        """A processor stands for its graphics, unless the text goes on to name another GPU."""
        rest = _CPU.sub(" ", text)
        if _OTHER_MAKERS.intersection(_words(rest)):
            return set()
        if re.search(r"\b(?:rx|mi|w)\s?\d|\d{3} ?(?:xt|gre|[ms]\b)", rest, re.IGNORECASE):
            return self._sole_product(rest)
        return self.cpu(text)

    def _exact(self, text: str) -> set[str]:
        tables = (self._codenames, self._products, self._short)
        return {isa for table in tables for isa in table.get(_key(text), ())}

    def _sole_product(self, text: str) -> set[str]:
        """As `product`, but nothing if the other words could mean a further or different GPU."""
        words = _words(text)
        spans = list(self._spans(words))
        named = {place for start, end in spans for place in range(start, end)}
        rest = {word for place, word in enumerate(words) if place not in named}
        # The RX 6800 of a laptop is an RX 6800M or 6800S, and neither is the same chip.
        desktop = any(words[end - 1] not in ("m", "s") for _, end in spans)
        if rest & {"rx", "mi"} or (desktop and rest & _MOBILE):
            return set()
        found = self.product(text)
        # A second GPU may be named without its series, as in "780M / 7700S".
        for start in set(range(len(words))) - named:
            for length in (2, 3):
                isas = self._short.get("".join(words[start : start + length]))
                if isas and not isas & found:
                    return set()
        return found

    def settle(self, gpu: Gpu, isas: Iterable[str]) -> Gpu:
        """The GPU with its ISA, if `isas` leaves just one."""
        candidates = sorted(isas)
        if candidates == [TOO_OLD]:
            return replace(gpu, too_old=True)
        if len(candidates) != 1:
            return replace(gpu, candidates=tuple(filter(None, candidates)))
        return with_isa(self.mark_integrated(gpu), self.archmap.isas[candidates[0]])

    def mark_integrated(self, gpu: Gpu) -> Gpu:
        key = _key(gpu.name)
        return replace(gpu, integrated=True) if any(k in key for k in self._integrated) else gpu


def _is_suffix(following: list[str]) -> bool:
    return any(word.isalpha() and len(word) <= 3 and word not in _HARMLESS for word in following)


def identify(archmap: ArchMap, text: str) -> Gpu:
    """The GPU that `text` names. Its ISA is None if the map does not know, or knows several."""
    name = " ".join(text.split())
    if not name or not name.isprintable() or len(name) > 200:
        raise UserError(f"{text[:80]!r} is not the name of a GPU", remedy=_FORMS)
    if several := _collective(archmap, name.lower()):
        raise UserError(
            f'"{name}" stands for several GPUs', remedy=f"name one of {', '.join(several)}"
        )
    word = re.sub(r"^(?:\S*amdhsa--)?gfx[ -]?", "gfx", name.lower())
    if word.startswith("gfx") and " " not in word:
        return _by_target(archmap, word)
    if len(targets := _EMBEDDED_TARGET.findall(name)) == 1:
        return _by_name_and_target(archmap, _EMBEDDED_TARGET.sub("", name).strip(), targets[0])
    if gpu := _by_pci_id(archmap, name):
        return gpu
    names = Names(archmap)
    return names.settle(Gpu("argument", name=name), names.typed(name))


def _by_target(archmap: ArchMap, word: str) -> Gpu:
    target = Target.parse(word)
    isa = find_isa(archmap, target.processor)
    if isa is None:
        return Gpu("argument", name=word)
    target = archmap.target(str(replace(target, processor=isa.name)))
    return with_isa(Gpu("argument", features=target.features), isa)


def _by_name_and_target(archmap: ArchMap, name: str, target: str) -> Gpu:
    """For "RX 6700 (gfx1031)". If the two disagree, an override or a slip has changed one."""
    names = Names(archmap)
    gpu = _by_target(archmap, target.lower())
    by_name = names.typed(name)
    if gpu.isa is None:
        return gpu
    if by_name and not by_name & {gpu.isa, archmap.isas[gpu.isa].revision_of}:
        return names.settle(Gpu("argument", name=f"{name} ({target})"), by_name | {gpu.isa})
    return names.mark_integrated(replace(gpu, name=name or gpu.name))


def _by_pci_id(archmap: ArchMap, name: str) -> Gpu | None:
    """None if the name is no PCI ID, and does not hold just one."""
    match = _PCI_ID.fullmatch(name.lower())
    if match is None:
        devices = set(_EMBEDDED_PCI_ID.findall(name.lower()))
        one = len(devices) == 1
        return by_pci_id(archmap, Gpu("argument", pci_id=devices.pop())) if one else None
    vendor, prefix, device = match.groups()
    if vendor not in (None, "1002"):
        raise UserError(f"{name} is not an AMD GPU, whose vendor is 1002", remedy=_FORMS)
    if vendor or prefix or not device.isdecimal():
        return by_pci_id(archmap, Gpu("argument", pci_id=device))
    raise UserError(
        f'"{name}" may be a model number or a PCI ID',
        remedy=f'write the whole name, like "RX {name}", or 1002:{name}',
    )


def _collective(archmap: ArchMap, word: str) -> Sequence[str]:
    """The ISAs of a group, a generic target, or a family such as RDNA 2 if it has several."""
    if word in archmap.groups:
        return archmap.groups[word].isas
    if word in archmap.generics:
        return archmap.members(word)
    isas = [i.name for i in archmap.isas.values() if i.family and _key(i.family) == _key(word)]
    return isas if len(isas) > 1 else []


def names_a_gpu(archmap: ArchMap, word: str) -> bool:
    """For `--gpu gfx1030 MI250X libfoo0`: whether a further word is a GPU, and not a package."""
    if word.startswith("lib"):
        return False
    if re.match(r"(?i)gfx\d|1002:|\S+ ", word):
        return True
    if "-" in word or word.isalpha():  # Phoenix and Raven may be packages
        return False
    return bool(Names(archmap).typed(word))


def split_names(texts: Iterable[str]) -> Iterator[str]:
    """Each text may be a list, as people or build systems write one."""
    for text in texts:
        names = []
        for name in _SEPARATOR.split(text):
            # A space divides ISAs, but not a product from its ISA.
            several = len(_EMBEDDED_TARGET.findall(name)) > 1 or "-generic" in name
            names += re.split(r"(?i)\s+(?=gfx)", name.strip()) if several else [name.strip()]
        # A text with no name at all stays, so that identify() refuses it.
        yield from [name for name in names if name] or names


def survey_names(archmap: ArchMap, texts: Iterable[str]) -> Survey:
    """The GPUs that the texts name."""
    return Survey(rank(archmap, (identify(archmap, item) for item in split_names(texts))))


def resolve(archmap: ArchMap, text: str) -> Gpu:
    """The GPU that `text` names, with `.isa` and `.target` set."""
    gpu = identify(archmap, text)
    if gpu.too_old:
        raise UserError(f"{gpu} is too old for ROCm", remedy="name a GPU that has a gfx ISA")
    if gpu.candidates:
        raise UserError(f'"{gpu}" may be {" or ".join(gpu.candidates)}', remedy=_FORMS)
    if gpu.isa is None:
        known = [*archmap.isas] if gpu.name.startswith("gfx") else []
        raise UserError(f'unknown GPU "{text.strip()}"', remedy=suggest(text, known, _FORMS))
    return gpu

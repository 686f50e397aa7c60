"""The ways in which an operand's number is written, each with its inverse."""

import re
from decimal import Decimal
from math import copysign

from msgspec import Struct

from kernfit.g13.vocabulary import VOCABULARY

FILE_HALVES = {"r": 256, "u": 512}

_INTEGER = re.compile(r"[-+]?(?:([0-9]{1,40})|0x[0-9a-f]{1,40}|0b[01]{1,99})")
_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]{1,4})?")
_REGISTER = re.compile(r"([ru])([0-9]{1,9})([lh]?)((?:_[ru][0-9]+[lh]?)*)")
_SPECIAL = re.compile(r"(?:sr([0-9]{1,9}))? ?\(?([a-z_.]*)\)?")

# s eee mmmm, with denormals but no infinity or NaN
MINIFLOATS = [
    sign * ((16 + mantissa) * 2.0 ** (exponent - 7) if exponent else mantissa / 64)
    for sign in (1, -1)
    for exponent in range(8)
    for mantissa in range(16)
]
_MINIFLOAT_CODES = {(Decimal(v), copysign(1, v)): code for code, v in enumerate(MINIFLOATS)}


def integer(text: str) -> int | None:
    found = _INTEGER.fullmatch(text)
    return int(text, 10 if found[1] else 0) if found else None


class Notation(Struct, frozen=True, cache_hash=True):
    """A plain integer, unless a subclass says otherwise. Text to parse is in lower case."""

    def show(self, number: int) -> str:
        return str(number)

    def parse(self, text: str) -> int | None:
        return integer(text)

    def describe(self, lowest: int, highest: int) -> str:
        return f"{self.show(lowest)} to {self.show(highest)}"


class Word(Notation, frozen=True):
    """Fixed text, or none."""

    text: str

    def show(self, number: int) -> str:
        return self.text

    def parse(self, text: str) -> int | None:
        return 0 if text == self.text.lower() else None

    def describe(self, lowest: int, highest: int) -> str:
        return self.text


class Registers(Notation, frozen=True):
    """Consecutive registers or uniforms. The number is the index of the first 16-bit half."""

    file: str
    widths: tuple[int, ...]
    """Of each, in halves."""

    def show(self, number: int) -> str:
        names = []
        for width in self.widths:
            names.append(f"{self.file}{number >> 1}{'lh'[number & 1] if width == 1 else ''}")
            number += width
        return "_".join(names)


def parse_registers(text: str) -> tuple[Registers, int] | None:
    """A run, such as "r1h_r2l", and its first half. It may lie beyond the end of the file."""
    if not (found := _REGISTER.fullmatch(text)):
        return None
    file, index, side, rest = found.groups()
    first = 2 * int(index) + (side == "h")
    widths = (1 if side else 2,)
    if not rest:
        return Registers(file, widths), first
    following = tuple(2 if name[-1].isdigit() else 1 for name in rest[1:].split("_"))
    run = Registers(file, widths + following)
    is_aligned = not (side == "h" and 2 in following)
    return (run, first) if is_aligned and run.show(first) == text else None


class Prefixed(Notation, frozen=True):
    """As "ts3" or "lsl 2"."""

    prefix: str
    optional: bool = False
    """Nothing is written for 0."""

    def show(self, number: int) -> str:
        return f"{self.prefix}{number}" if number or not self.optional else ""

    def parse(self, text: str) -> int | None:
        if self.optional and not text:
            return 0
        return integer(text[len(self.prefix) :]) if text.startswith(self.prefix) else None

    def describe(self, lowest: int, highest: int) -> str:
        return f"{self.prefix}{lowest} to {self.prefix}{highest}"


class Binary(Notation, frozen=True):
    digits: int

    def show(self, number: int) -> str:
        return f"0b{number:0{self.digits}b}"


class Truth(Notation, frozen=True):
    """Four digits, lowest bit first."""

    def show(self, number: int) -> str:
        return f"{number:04b}"[::-1]

    def parse(self, text: str) -> int | None:
        return int(text[::-1], 2) if re.fullmatch("[01]{4}", text) else None


class Bitmask(Notation, frozen=True):
    """That many low bits. 0 stands for 32, and is not written."""

    def show(self, number: int) -> str:
        return f"mask 0x{(1 << number) - 1:X}" if number else ""

    def parse(self, text: str) -> int | None:
        if text in ("", "mask 0xffffffff"):
            return 0
        mask = integer(text[5:]) if text.startswith("mask ") else None
        return mask.bit_length() if mask and mask > 0 and not mask & (mask + 1) else None

    def describe(self, lowest: int, highest: int) -> str:
        return "a mask of low bits, such as mask 0xFF"


class Offset(Notation, frozen=True):
    def show(self, number: int) -> str:
        return f"pc{number:+}"

    def parse(self, text: str) -> int | None:
        return integer(text[2:].replace(" ", "")) if re.match("pc ?[-+]", text) else None


class Special(Notation, frozen=True):
    """By number, by name, or by both if they agree."""

    def show(self, number: int) -> str:
        name = VOCABULARY.special_registers.get(number)
        return f"sr{number} ({name})" if name else f"sr{number}"

    def parse(self, text: str) -> int | None:
        if not text or not (found := _SPECIAL.fullmatch(text)):
            return None
        names = VOCABULARY.special_registers
        if found[1]:
            return int(found[1]) if found[2] in ("", names.get(int(found[1]))) else None
        return next((number for number, name in names.items() if name == found[2]), None)

    def describe(self, lowest: int, highest: int) -> str:
        return f"sr{lowest} to sr{highest}, or the name of one"


class Minifloat(Notation, frozen=True):
    def show(self, number: int) -> str:
        return repr(MINIFLOATS[number])

    def parse(self, text: str) -> int | None:
        if not _FLOAT.fullmatch(text):
            return None
        # float() would round 1e-400 to 0.
        return _MINIFLOAT_CODES.get((Decimal(text), -1 if text[0] == "-" else 1))

    def describe(self, lowest: int, highest: int) -> str:
        return "a multiple of 1/64 from -31.0 to 31.0 with at most 5 significant bits"

#!/usr/bin/env python3
"""Write engine/tokenizer/unicode.json: where the `tokenizers` library's Unicode tables are not Go's.

The library takes its tables from four sources of different ages, and token ids depend on all of them. They are found
here by trying every code point. The baseline is Python's own table, which must be no newer than Go's (15.0).
"""

import json
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tokenizers import Regex, normalizers, pre_tokenizers

OUT = Path(__file__).resolve().parent.parent / "engine/tokenizer/unicode.json"
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So".split()
# Planes 4 to 13 are empty, and those above 14 are for private use.
CHARACTERS = [chr(c) for c in [*range(0xD800), *range(0xE000, 0x40000), *range(0xE0000, 0xE1000)]]
# Marks of Unicode 15.0 that Go reorders and Python 3.11 does not know, and its modifier letters that decompose.
UNICODE_15 = [*range(0x10EFD, 0x10F00), 0x11F41, 0x11F42, *range(0x1E030, 0x1E06E), 0x1E08F, *range(0x1E4EC, 0x1E4F0)]


def ranges(characters: Iterable[str]) -> list[list[int]]:
    found: list[list[int]] = []
    for code in sorted(map(ord, characters)):
        if found and found[-1][1] == code - 1:
            found[-1][1] = code
        else:
            found.append([code, code])
    return found


def matched(pattern: str) -> set[str]:
    return set(CHARACTERS) - set(normalizers.Replace(Regex(pattern), "").normalize_str("".join(CHARACTERS)))


def isolated(splitter: Any) -> set[str]:
    return {word for word, _ in splitter.pre_tokenize_str("aa" + "aa".join(CHARACTERS) + "aa") if len(word) == 1}


def inert() -> set[str]:
    """Return the characters that the library's normalisers leave alone and newer ones reorder or decompose."""
    normalise = normalizers.NFKD().normalize_str
    found = {chr(code) for code in UNICODE_15}
    for character in CHARACTERS:
        between_marks = f"\u0345{character}\u0334"
        if normalise(between_marks) != unicodedata.normalize("NFKD", between_marks):
            found.add(character)
    for character in found:
        between_marks = f"\u0345{character}\u0334"
        if normalise(between_marks) != between_marks:
            sys.exit(f"U+{ord(character):04X} is not inert")
    return found


def main() -> None:
    if int(unicodedata.unidata_version.split(".")[0]) > 14:
        sys.exit("run this with Python 3.11, whose Unicode tables are older than Go's")
    unassigned = {c for c in CHARACTERS if unicodedata.category(c) == "Cn"}
    newer = {name: ranges(matched(rf"\p{{{name}}}") & unassigned) for name in [*CATEGORIES, "Han"]}
    lower = normalizers.Lowercase().normalize_str
    tables = {
        "newer": {name: found for name, found in newer.items() if found},
        "newer_digits": ranges(isolated(pre_tokenizers.Digits(individual_digits=True)) & unassigned),
        "punctuation": ranges(isolated(pre_tokenizers.Punctuation())),
        "inert": ranges(inert()),
        "newer_lower": {ord(c): ord(lower(c)) for c in sorted(unassigned) if lower(c) != c},
    }
    rows = (f'"{name}":{json.dumps(table, separators=(",", ":"))}' for name, table in tables.items())
    OUT.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Score seeded texts with LongBench's own metrics, and cut others with jieba on a small dictionary.

Usage: tools/longbench_fixtures.py CHECKOUT > metrics/text/testdata/python.json

CHECKOUT is github.com/THUDM/LongBench at 2e00731. Needs jieba==0.42.1, rouge==1.0.1, fuzzywuzzy and Levenshtein.
The dictionary and the tables of the hidden Markov model are made here; jieba's own are not used.
"""

import importlib
import io
import json
import random
import sys
from pathlib import Path
from typing import Any

import jieba
import Levenshtein  # noqa: F401  (without it, fuzzywuzzy quietly measures something else)

WORDS = "山 水 山水 山水画 水画 画家 家 人家 大人 大山 大 小河水 河 哈 哈哈 哈哈哈 A股 c++ 天天 天"
CHARACTERS = "山水画家人大小河哈股天云雨风龘"
OTHERS = [*"，。《》、！ \n\t.%-+_Aé🙂\u3000\u9fd6", "\r\n", "3.5%", "12", "c++", "Go"]
ENGLISH = [
    *"the The a an A cat cat cats sat on mat Blue-Nile blue nile it's 3.5 théa «the» the’s a² ΟΔΟΣ οδος İ".split(),
    *[".", ".", "..", ". .", ",", "\n", "\x1c", "\xa0", "the_cat", "a\u0301"],
]
CODE = [*"return total count / = x y ( ) é 字 # // `".split(), " ", " ", "    ", "\n"]
NUMBERS = ["3", "3", "03", "13", "3.3", "٣", "３", "²", " ", " ", "Paragraph ", "段落"]
CLASSES = ["City", "Other", "location", "Other location", "er loc", "Date"]


def install_tables(seeded: random.Random) -> dict[str, str]:
    """Give jieba a made-up dictionary and model, and return them as the files that would hold them."""
    lines = [f"{word} {seeded.choice([2, 5, 5, 40, 300])} n" for word in WORDS.split()] + ["云雨 0", "大山 7"]
    dictionary = "\n".join(lines) + "\n"
    jieba.dt.FREQ, jieba.dt.total = jieba.dt.gen_pfdict(io.BytesIO(dictionary.encode()))
    jieba.dt.initialized = True

    def table(keys: Any) -> dict[str, float]:
        return {key: -seeded.randint(1, 12) / 4 for key in keys}  # coarse, so that paths tie

    model = jieba.finalseg
    model.start_P = {**table("BS"), "E": model.MIN_FLOAT, "M": model.MIN_FLOAT}
    model.trans_P = {"B": table("EM"), "E": table("BS"), "M": table("EM"), "S": table("BS")}
    model.emit_P = {state: table(seeded.sample(CHARACTERS[:-1], 12)) for state in "BEMS"}
    tables = {"start": model.start_P, "trans": model.trans_P, "emit": model.emit_P}
    return {"dict.txt": dictionary} | {f"finalseg/prob_{name}.py": f"P={value!a}\n" for name, value in tables.items()}


def main() -> None:
    sys.path.insert(0, str(Path(sys.argv[1]) / "LongBench"))
    metrics = importlib.import_module("metrics")
    seeded = random.Random(6)
    files = install_tables(seeded)
    chinese = [*WORDS.split(), *CHARACTERS * 3, *OTHERS]

    def draw(pieces: list[str], most: int, between: str = "") -> str:
        return between.join(seeded.choices(pieces, k=seeded.randint(0, most)))

    marks = "".join(map(chr, [*range(0x2010, 0x2030), *range(0x3001, 0x3040), *range(0xFF01, 0xFF66), 0xFE4F]))
    pairs = {
        "qa_f1": [(draw(ENGLISH, 14, " "), draw(ENGLISH, 10, " ")) for _ in range(60)],
        "rouge": [(draw(ENGLISH, 24, " "), draw(ENGLISH, 18, " ")) for _ in range(60)]
        + [(draw([*"abcd."], 14, " "), draw([*"abcd."], 14, " ")) for _ in range(30)],
        "qa_f1_zh": [(draw(chinese, 14), draw(chinese, 14)) for _ in range(40)] + [("山" + marks, "山")],
        "rouge_zh": [(draw(chinese, 20), draw(chinese, 20)) for _ in range(30)],
        "code_sim": [(draw(CODE, 10), draw(CODE, 8)) for _ in range(60)]
        + [("a" * shared + "b" * (40 - shared), "a" * 40) for shared in range(1, 40, 2)],  # halves of a per cent
        "count": [(draw(NUMBERS, 8), "3") for _ in range(30)],
        "classification": [(draw(CLASSES, 4, ", "), seeded.choice(["Other location", "City"])) for _ in range(40)],
    }
    cases = [
        json.dumps([name, *pair, getattr(metrics, name + "_score")(*pair, all_classes=CLASSES)], ensure_ascii=False)
        for name, group in pairs.items()
        for pair in group
    ]
    texts = [draw(chinese, 24) for _ in range(120)] + ["哈" * count for count in range(1, 12)]
    cuts = [json.dumps("|".join(jieba.cut(text)), ensure_ascii=False) for text in texts]
    print(f'{{"files": {json.dumps(files, ensure_ascii=False)},\n"classes": {json.dumps(CLASSES)},')
    print('"scores": [\n' + ",\n".join(cases) + '],\n"cuts": [\n' + ",\n".join(cuts) + "]}")


if __name__ == "__main__":
    main()

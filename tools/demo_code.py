"""Generate functions with the look of Python, Go, C, JavaScript and shell. They are not meant to be run."""

import re
from random import Random

from demo_prose import NOUNS, VERBS, Writer

NAMES = """i j k n x y key value values item items index count total result start end left right low high node text
line lines word data size first last current previous number name path row limit step seen stack output""".split()
EXPRESSIONS = ["@", "@", "@", "0", "1", "#", "@ + 1", "@ - 1", "@ + @", "@ - @", "@ * @", "@[@]", "@[@ - 1]", "@[0]",
               "(@ + @) / 2", "@ % #", "~(@)", "@.@"]
CONDITIONS = ["$ < $", "$ > $", "$ == $", "$ <= $", "$ != $", "$ >= $"]
# In a template @ is a variable, ~ a function, # a number, $ an expression, ? a condition and ` a sentence.
# A template that ends in | opens a block.
LANGUAGES = {
    "python": ["@ = $", "@ = $", "@ += $", "@[@] = $", "@.append($)", "@ = []", "@ = {}", "@, @ = $, $", "@ = len(@)",
               "@ = max($, $)", "@ = min($, $)", "@ = [$ for @ in @ if ?]", "self.@ = $", "self.@ += $", "@ = @.pop()",
               "@ = sum($ for @ in @)", "@ = @.get(@, #)", "@ = list(@)", "@ = $ // #", "print(@)", "assert ?",
               "@ = set()", "@ = None", "@ = False", "@ = True", "if ?:|", "if ?:|", "if not @:|", "if @ not in @:|",
               "if ? and ?:|", "for @ in @:|", "for @ in range($):|", "for @ in range(len(@)):|",
               "for @, @ in enumerate(@):|", "for @ in sorted(@):|", "while ?:|", "while @:|"],
    "go": ["@ := $", "@ = $", "@ += $", "@++", "@ = append(@, $)", "@ := make([]int, len(@))", "if ? {|",
           "for _, @ := range @ {|", "for @ := range @ {|", "if err := ~(@); err != nil {|"],
    "c": ["int @ = $;", "size_t @ = $;", "double @ = $;", "@ = $;", "@[@] = $;", "@++;", "@--;", "if (?) {|",
          "while (? && ?) {|", "for (int i = 0; i < @; i++) {|"],
    "javascript": ["const @ = $;", "let @ = $;", "@ = $;", "@.push($);", "const @ = new Set();", "@.set(@, $);",
                   "if (?) {|", "if (!@.has(@)) {|", "for (const @ of @) {|", "while (?) {|"],
}
EXITS = {
    "python": ["return $", "return $", "continue", "break", 'raise ValueError("`")'],
    "go": ["return $, nil", "continue", 'return 0, fmt.Errorf("@: %w", err)'],
    "c": ["return $;", "break;"],
    "javascript": ["return $;", "continue;"],
}
HEADS = {
    "python": ['def ~(@):\n    """`"""', 'def ~(@, @):\n    """`"""', "def ~(self, @):", "def __init__(self, @):",
               "import @\n\n\ndef ~(@, @):", "from @ import @\n\n\ndef ~(@):"],
    "go": ["// `\nfunc ~(@ []int, @ string) (int, error) {"],
    "c": ["#include <stdio.h>\n\n/* ` */\nint ~(const int *@, size_t @)\n{", "static void ~(char *@, int @)\n{"],
    "javascript": ["// `\nfunction ~(@, @) {", "export function ~(@) {"],
}
INDENTS = {"python": "    ", "go": "\t", "c": "    ", "javascript": "  "}
SHELL = ['@=1', 'echo "@ $@"', '@=$((@ + 1))', 'if [ -f "$@" ]; then\n    cat "$@"\n    exit 1\nfi', 'mkdir -p "$@"',
         'for @ in "$@"/*; do\n    echo "$@" >&2\ndone', 'if [ "$@" -gt 0 ]; then\n    rm "$@"\nfi']


class Programmer:
    """Writes one function over a few names, so that they recur."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.writer = Writer(random)
        self.language = random.choices(list(LANGUAGES), [7, 1, 1, 1])[0]
        self.names = random.sample(NAMES, 4) + random.sample(NOUNS, 2)

    def fill(self, template: str) -> str:
        choose = self.random.choice

        def part(match: re.Match[str]) -> str:
            if match[0] == "@":
                return choose(self.names)
            if match[0] == "#":
                return str(self.random.randint(2, 10))
            if match[0] == "`":
                return self.writer.sentence("summary")
            if match[0] == "~":
                verb, name = choose(VERBS), choose(self.names)
                return f"{verb}_{name}" if self.language in ("python", "c") else verb + name.title()
            return self.fill(choose(EXPRESSIONS if match[0] == "$" else CONDITIONS))

        return re.sub(r"[@~$?`]|#(?!include)", part, template)

    def block(self, depth: int) -> list[str]:
        indent, lines = INDENTS[self.language] * depth, []
        for _ in range(self.random.randint(3, 5) if depth == 1 else self.random.randint(1, 2)):
            template = self.random.choice([t for t in LANGUAGES[self.language] if depth < 4 or t[-1] != "|"])
            lines.append(indent + self.fill(template.removesuffix("|")))
            if template.endswith("|"):
                lines += self.block(depth + 1)
                if self.language != "python":
                    lines.append(indent + "}")
                elif template.startswith("if") and self.random.random() < 0.3:
                    lines += [indent + "else:", *self.block(depth + 1)]
        if depth == 1 or self.random.random() < 0.2:
            exits = EXITS[self.language]
            lines.append(indent + self.fill(exits[0] if depth == 1 else self.random.choice(exits)))
        return lines

    def function(self) -> str:
        lines = [self.fill(self.random.choice(HEADS[self.language])), *self.block(1)]
        return "\n".join(lines) + ("\n" if self.language == "python" else "\n}\n")

    def script(self) -> str:
        body = re.sub("@", lambda _: self.random.choice(self.names), "\n".join(self.random.sample(SHELL, 4)))
        return f"#!/bin/sh\n# {self.writer.sentence('summary')}\n{body}\n"


def generated_code(random: Random) -> str:
    programmer = Programmer(random)
    return programmer.script() if random.random() < 0.05 else programmer.function()

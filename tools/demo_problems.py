#!/usr/bin/env python3
"""Generate short competition-style problems with worked solutions and answers from 0 to 999.

    demo_problems.py > datasets/samples/problems.jsonl

The command prints the built-in samples, two of each kind. `training_problems` yields other instances of the
same kinds, and never one with a sample's numbers.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, count, product
from math import comb, factorial, gcd, isqrt, lcm
from random import Random

CLOSINGS = ["The answer is", "So the answer is", "Hence the answer is", "The required number is", "This gives"]


@dataclass(frozen=True)
class Instance:
    """One draw of a kind. `check` finds the answer again by another method than the working does."""

    numbers: tuple[int, ...]
    statements: list[str]
    working: str
    answer: int
    check: Callable[[], int | Fraction]


def multiples(random: Random) -> Instance:
    n, (a, b) = random.randint(40, 1999), sorted(random.sample([3, 4, 5, 6, 7, 9, 10, 11, 13], 2))
    both = lcm(a, b)
    answer = n // a + n // b - n // both
    return Instance(
        (n, a, b),
        [f"How many positive integers up to {n} are divisible by {a} or by {b}?",
         f"Find the number of integers from 1 to {n} that are multiples of at least one of {a} and {b}."],
        f"There are {n // a} multiples of {a} and {n // b} multiples of {b}. The {n // both} multiples of {both} "
        f"are counted twice, so the count is {n // a} + {n // b} - {n // both} = {answer}.",
        answer, lambda: sum(k % a == 0 or k % b == 0 for k in range(1, n + 1)))


def divisors(random: Random) -> Instance:
    p, q, r = sorted(random.sample([2, 3, 5, 7, 11], 3))
    a, b, c = random.randint(2, 6), random.randint(1, 3), random.randint(1, 2)
    n, answer = p**a * q**b * r**c, (a + 1) * (b + 1) * (c + 1)
    return Instance(
        (n,),
        [f"How many positive divisors does {n} have?", f"Find the number of positive integers that divide {n}."],
        f"We factor {n} = {p}^{a} * {q}^{b} * {r}^{c}. A divisor takes each prime to any power from zero up to its "
        f"exponent, so there are {a + 1} * {b + 1} * {c + 1} = {answer} divisors.",
        answer, lambda: sum(1 if d * d == n else 2 for d in range(1, isqrt(n) + 1) if n % d == 0))


def power_remainder(random: Random) -> Instance:
    prime = random.choice([11, 13, 17, 19, 23, 29, 31, 37])
    base, turns, rest = random.randint(2, 9), random.randint(5, 90), random.randint(2, 5)
    exponent, answer = turns * (prime - 1) + rest, base**rest % prime
    return Instance(
        (base, exponent, prime),
        [f"Find the remainder when {base}^{exponent} is divided by {prime}.",
         f"What is the least non-negative integer congruent to {base}^{exponent} modulo {prime}?"],
        f"By Fermat's little theorem, {base}^{prime - 1} leaves remainder 1. Since {exponent} = {turns} * "
        f"{prime - 1} + {rest}, we only need {base}^{rest} = {base**rest}, which leaves remainder {answer} "
        f"on division by {prime}.",
        answer, lambda: pow(base, exponent, prime))


def arithmetic_series(random: Random) -> Instance:
    first, step, terms = random.randint(1, 60), random.randint(2, 12), random.randint(5, 20)
    last = first + (terms - 1) * step
    answer = terms * (first + last) // 2
    return Instance(
        (first, step, terms),
        [f"An arithmetic sequence starts at {first} and has common difference {step}. "
         f"Find the sum of its first {terms} terms.",
         f"A hall has {terms} rows of seats. The front row has {first}, and every other row has {step} more than "
         "the row before it. How many seats are there?"],
        f"The last term is {first} + {terms - 1} * {step} = {last}. Pairing terms from both ends, the sum is "
        f"{terms} * ({first} + {last}) / 2 = {answer}.",
        answer, lambda: sum(first + k * step for k in range(terms)))


def committee(random: Random) -> Instance:
    n, size = random.randint(6, 16), random.randint(2, 4)
    others = random.randint(size, n - 2)
    answer = comb(n, size) - comb(others, size)
    return Instance(
        (n, size, others),
        [f"A club has {n} members, of whom {n - others} play chess. How many teams of {size} include at least one "
         "chess player?",
         f"A box holds {n} different books, of which {n - others} are atlases. In how many ways can {size} books "
         "be chosen so that at least one is an atlas?"],
        f"There are C({n}, {size}) = {comb(n, size)} choices in all, and C({others}, {size}) = "
        f"{comb(others, size)} of them fail the condition. That leaves {comb(n, size)} - {comb(others, size)} = "
        f"{answer} choices.",
        answer, lambda: sum(max(team) >= others for team in combinations(range(n), size)))


def common_divisor(random: Random) -> Instance:
    answer = random.randint(2, random.choice([9, 99, 400]))
    second = answer * random.randint(2, 7)
    small = second * random.randint(1, 4) + answer
    large = small * random.randint(1, 3) + second
    return Instance(
        (large, small),
        [f"Find the greatest common divisor of {large} and {small}.",
         f"A floor measuring {large} by {small} is covered exactly by equal square tiles. "
         "What is the greatest possible side of a tile?"],
        f"Apply Euclid's algorithm: {large} = {large // small} * {small} + {second}, then {small} = "
        f"{small // second} * {second} + {answer}. The next division is exact, so the greatest common divisor "
        f"is {answer}.",
        answer, lambda: gcd(large, small))


def trailing_zeros(random: Random) -> Instance:
    n = random.randint(25, 1200)
    parts = [n // power for power in (5, 25, 125, 625) if power <= n]
    return Instance(
        (n,),
        [f"How many zeros are at the end of {n}! when it is written in base ten?",
         f"Find the greatest integer k for which 10^k divides {n}!."],
        f"Factors of two are plentiful, so we count factors of five. Dividing {n} by each power of five and "
        f"rounding down gives {' + '.join(map(str, parts))} = {sum(parts)} factors.",
        sum(parts), lambda: next(k for k in count() if factorial(n) % 10 ** (k + 1)))


def root_squares(random: Random) -> Instance:
    r, s = random.sample(range(1, 30), 2)
    total, times = r + s, r * s
    answer = total**2 - 2 * times
    return Instance(
        (total, times),
        [f"Let r and s be the roots of x^2 - {total}x + {times} = 0. Find r^2 + s^2.",
         f"Two numbers r and s have sum {total} and product {times}. What is the sum of their squares?"],
        f"We have r + s = {total} and rs = {times}. Then r^2 + s^2 = (r + s)^2 - 2rs = {total**2} - {2 * times} = "
        f"{answer}.",
        answer, lambda: r * r + s * s)


def inradius(random: Random) -> Instance:
    (n, m), scale = sorted(random.sample(range(1, 8), 2)), random.randint(1, 5)
    a, b = sorted([scale * (m * m - n * n), scale * 2 * m * n])
    c = isqrt(a * a + b * b)
    answer = (a + b - c) // 2
    return Instance(
        (a, b),
        [f"A right triangle has legs {a} and {b}. Find the radius of its inscribed circle.",
         f"Triangle ABC has a right angle at C, with AC = {a} and BC = {b}. A circle inside it touches all three "
         "sides. What is its radius?"],
        f"The hypotenuse is the square root of {a * a} + {b * b}, which is {c}. Tangents from a vertex are equal, "
        f"so the radius is ({a} + {b} - {c}) / 2 = {answer}.",
        answer, lambda: Fraction(a * b, a + b + c))


def lattice_paths(random: Random) -> Instance:
    a, b, c, d = (random.randint(1, 5) for _ in range(4))
    before, after, steps = comb(a + b, a), comb(c + d, c), a + b + c + d
    return Instance(
        (a, b, c, d),
        [f"A path from (0, 0) to ({a + c}, {b + d}) takes unit steps right or up. How many such paths pass "
         f"through ({a}, {b})?",
         f"An ant walks from (0, 0) to ({a + c}, {b + d}), always one unit right or one unit up. Find the number "
         f"of routes that visit ({a}, {b})."],
        f"There are C({a + b}, {a}) = {before} ways to reach ({a}, {b}) and C({c + d}, {c}) = {after} ways to go "
        f"on from there. The two parts are independent, giving {before} * {after} = {before * after} paths.",
        before * after, lambda: sum(sum(s < a + b for s in path) == a for path in combinations(range(steps), a + c)))


def two_remainders(random: Random) -> Instance:
    small, large = random.choice([5, 7, 8, 9]), random.choice([11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47])
    tries = random.randint(2, 4)
    rest = random.randint(1, large - 1)
    answer = rest + tries * large
    return Instance(
        (small, large, answer),
        [f"Find the least positive integer that leaves remainder {rest} when divided by {large} and remainder "
         f"{answer % small} when divided by {small}.",
         f"A heap of coins leaves {rest} over when counted in piles of {large}, and {answer % small} over in "
         f"piles of {small}. What is the least possible number of coins?"],
        f"The first condition allows {', '.join(str(rest + k * large) for k in range(tries + 1))} and so on. "
        f"Of these, {answer} is the first to leave remainder {answer % small} on division by {small}.",
        answer, lambda: next(k for k in count(1) if k % large == rest and k % small == answer % small))


def same_colour(random: Random) -> Instance:
    red, blue = sorted(random.sample(range(2, 26), 2))
    good, pairs = comb(red, 2) + comb(blue, 2), comb(red + blue, 2)
    m, n = Fraction(good, pairs).as_integer_ratio()

    def check() -> int:
        matches = [x == y for x, y in combinations("r" * red + "b" * blue, 2)]
        return sum(Fraction(sum(matches), len(matches)).as_integer_ratio())

    return Instance(
        (red, blue),
        [f"Two balls are drawn together from a bag of {red} red and {blue} blue balls. The probability that they "
         "match is m/n in lowest terms. Find m + n.",
         f"A drawer holds {red} grey and {blue} black socks. Two socks taken at random have the same colour with "
         "probability m/n, where m and n are coprime. Find m + n."],
        f"Of the {pairs} possible pairs, {comb(red, 2)} + {comb(blue, 2)} = {good} match. In lowest terms the "
        f"probability is {m}/{n}, and {m} + {n} = {m + n}.",
        m + n, check)


def other_base(random: Random) -> Instance:
    base = random.randint(3, 9)
    a, b, c, d = random.randint(1, 2), *(random.randrange(base) for _ in range(3))
    answer = a * base**3 + b * base**2 + c * base + d
    return Instance(
        (base, answer),
        [f"A number is written {a}{b}{c}{d} in base {base}. What is it in base ten?",
         f"Convert the base {base} numeral {a}{b}{c}{d} to base ten."],
        f"The place values are {base**3}, {base**2}, {base} and 1. The number is therefore {a * base**3} + "
        f"{b * base**2} + {c * base} + {d} = {answer}.",
        answer, lambda: int(f"{a}{b}{c}{d}", base))


def sharing(random: Random) -> Instance:
    least, spare = random.randint(1, 12), random.randint(2, 42)
    total, answer = 3 * least + spare, comb(spare + 2, 2)
    return Instance(
        (total, least),
        [f"In how many ways can {total} identical sweets be shared among three children so that each gets at "
         f"least {least}?",
         f"How many ordered triples of integers, each at least {least}, have sum {total}?"],
        f"Set aside {least} for each of the three, which leaves {spare} to share freely. Placing two dividers "
        f"among them can be done in C({spare + 2}, 2) = {answer} ways.",
        answer, lambda: sum(total - x - y >= least for x, y in product(range(least, total), repeat=2)))


def removed_number(random: Random) -> Instance:
    n, after = random.randint(5, 20), random.randint(10, 95)
    before = after + random.choice([-3, -2, -1, 1, 2, 3, 5, 8])
    answer = n * before - (n - 1) * after
    return Instance(
        (n, before, after),
        [f"The mean of {n} numbers is {before}. When one of them is removed, the mean of the rest is {after}. "
         "Which number was removed?",
         f"A list of {n} scores has mean {before}. Without the last score its mean is {after}. Find the last score."],
        f"The full total is {n} * {before} = {n * before}, and the rest add up to {n - 1} * {after} = "
        f"{(n - 1) * after}. The difference is {n * before} - {(n - 1) * after} = {answer}.",
        answer, lambda: next(x for x in range(1000) if Fraction(sum([after] * (n - 1)) + x, n) == before))


Kind = Callable[[Random], Instance]
# Each kind, with the number of digits in the answers of its two samples.
KINDS: dict[Kind, tuple[int, int]] = {
    multiples: (3, 2), divisors: (2, 2), power_remainder: (1, 2), arithmetic_series: (3, 3), committee: (2, 3),
    common_divisor: (2, 1), trailing_zeros: (3, 2), root_squares: (3, 2), inradius: (1, 2), lattice_paths: (2, 3),
    two_remainders: (2, 3), same_colour: (3, 2), other_base: (3, 3), sharing: (3, 2), removed_number: (1, 3),
}


def solution(instance: Instance, random: Random) -> str:
    return f"{instance.working} {random.choice(CLOSINGS)} \\boxed{{{instance.answer}}}."


def samples() -> Iterator[tuple[Kind, Instance, dict[str, str | int]]]:
    random = Random(30)
    for number, (wording, kind) in enumerate(product(range(2), KINDS), 1):
        instance = kind(random)
        while instance.answer < 0 or len(str(instance.answer)) != KINDS[kind][wording]:
            instance = kind(random)
        if instance.check() != instance.answer:
            raise ValueError(f"{kind.__name__}{instance.numbers}: the working and the check disagree")
        yield kind, instance, {
            "id": f"SAMPLE_P{number:02}",
            "problem": instance.statements[wording],
            "solution": solution(instance, random),
            "answer": instance.answer,
        }


def training_problems(random: Random) -> Iterator[tuple[str, str]]:
    """Yield (problem, solution) without end."""
    held_out = {(kind, instance.numbers) for kind, instance, _ in samples()}
    while True:
        kind = random.choice(list(KINDS))
        instance = kind(random)
        if 0 <= instance.answer <= 999 and (kind, instance.numbers) not in held_out:
            yield random.choice(instance.statements), solution(instance, random)


if __name__ == "__main__":
    print("\n".join(json.dumps(row) for _, _, row in samples()))

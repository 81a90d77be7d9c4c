"""Runs solution.py: as a program, or, given a function's name, on each line of arguments from standard input.

Arguments: the folders of installed packages, joined as in PATH, then the function's name or nothing.
For a function it prints "ready", then a line for each call: "=" and the result as JSON, or "?" and the type
of a result that no JSON value equals. It never sees the expected results.
"""

import json
import os
import random
import site
import sys
import types

# The benchmark's implicit imports. Later names hide earlier ones, so the order matters.
MODULES = ["string", "re", "datetime", "collections", "heapq", "bisect", "copy", "math", "random", "statistics"]
MODULES += ["itertools", "functools", "operator", "io", "sys", "json"]


def load(name: str, source: str) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    imports = [f"from {each} import *" for each in [*MODULES, "builtins", "typing"]]
    exec("\n".join([*imports, "import " + ", ".join(MODULES)]), vars(module))  # noqa: S102
    exec(compile(source, "solution.py", "exec"), vars(module))  # noqa: S102
    return module


def plain(value: object) -> object:
    """Returns the JSON value that equals value, or raises TypeError."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: plain(each) for key, each in value.items()}
    if hasattr(value, "__float__") and not getattr(value, "ndim", 0):  # Fraction, Decimal, NumPy's scalars
        for kind in (int, float):
            if kind(value) == value:  # type: ignore[call-overload]
                return kind(value)  # type: ignore[call-overload]
    raise TypeError


def call(name: str, source: str) -> None:
    calls, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    module = load("solution", source)
    function = getattr(module.Solution() if "class Solution" in source else module, name)
    results.write("ready\n")
    for line in calls:
        value = function(*json.loads(line))
        try:
            text = "=" + json.dumps(plain(list(value) if isinstance(value, tuple) else value), allow_nan=False)
        except (TypeError, ValueError, ArithmeticError, RecursionError):
            text = "?" + ascii(type(value).__name__)
        results.write(text + "\n")


def main() -> None:
    packages, function = sys.argv[1:]
    sys.argv = ["solution.py"]
    sys.path[:] = [folder for folder in sys.path + packages.split(os.pathsep) if folder]
    site.setquit()
    random.seed(0)
    sys.setrecursionlimit(50_000)
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(50_000)
    with open("solution.py", encoding="utf-8", errors="replace") as file:
        source = file.read()
    if function:
        call(function, source)
        return
    try:
        load("__main__", source)
    except SystemExit:  # whatever its status, only the output counts
        pass


HARNESS = sys.modules["__main__"]  # kept alive once the solution has taken its name
main()

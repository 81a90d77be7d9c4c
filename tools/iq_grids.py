"""Write the lookup grids of ggml's IQ weight types to the file that moeval embeds.

Usage: python tools/iq_grids.py    (needs the `gguf` package)

The grids are the work of the ggml authors (MIT licence; see NOTICE). The file is one line of credit, then
each grid in the order below: entry after entry, one signed byte a weight.
"""

from pathlib import Path

import numpy as np
from gguf import quants

CREDIT = b"IQ lookup grids from ggml. Copyright (c) 2023-2026 The ggml authors. MIT licence: see NOTICE.\n"
OUTPUT = Path(__file__).resolve().parent.parent / "kernels/formats/iq_grids.bin"


def main() -> None:
    parts = [CREDIT]
    # IQ1_M shares the grid of IQ1_S.
    for kind in (quants.IQ1_S, quants.IQ2_XXS, quants.IQ2_XS, quants.IQ2_S, quants.IQ3_XXS, quants.IQ3_S):
        kind.init_grid()
        parts.append(np.asarray(kind.grid).astype(np.int8).tobytes())
    OUTPUT.write_bytes(b"".join(parts))


if __name__ == "__main__":
    main()

"""Compile every .pyx of the package. Each names its C kernels in a `# distutils: sources` line."""

import os
import re
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("RHS_FAST_CHECKED") == "1"  # bounds checks and sanitizers
BUILD = "build/checked" if CHECKED else "build"
JOBS = os.cpu_count() or 1

# No -march=native: the instruction set is picked at run time. No -ffast-math: loading such a
# library flushes subnormals in the whole host process.
SANITIZE = ["-fsanitize=address,undefined,float-cast-overflow"] if CHECKED else []
# Python's own flags define signed overflow to wrap, which would hide it from the sanitizer.
OPTIMISE = ["-O1", "-g1", "-fno-wrapv"] if CHECKED else ["-O3", "-g0"]
FLAGS = [*OPTIMISE, *SANITIZE, "-pthread", "-fno-math-errno", "-ffp-contract=fast", "-Wno-psabi"]


def dependencies(path: Path, found: set[Path]) -> set[Path]:
    """Add this file, the C files and .pxd files that it names, and those that they name."""
    if path.exists() and path not in found:
        found.add(path)
        text = path.read_text(encoding="utf-8")
        named = [Path("csrc", name) for name in re.findall(r'(?:"|csrc/)(\w+/\w+\.[ch])\b', text)]
        for module, names in re.findall(r"^(?:from|cimport) (rhs_fast[\w.]*)(.*)", text, re.M):
            stem = Path(*module.split("."))
            stems = [stem, *(stem / name for name in re.findall(r"\w+", names))]
            named += [stem.with_suffix(".pxd") for stem in stems]
        for other in [*named, path.with_suffix(".pxd")]:
            dependencies(other, found)
    return found


extensions = [
    Extension(
        ".".join(path.with_suffix("").parts),
        [str(path)],
        include_dirs=["csrc", np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        depends=sorted(map(str, dependencies(path, set()))),
        extra_compile_args=FLAGS,
        extra_link_args=[*SANITIZE, "-pthread"],
    )
    for path in sorted(Path("rhs_fast").rglob("*.pyx"))
]

if __name__ == "__main__":
    setup(
        ext_modules=cythonize(
            extensions,
            build_dir=f"{BUILD}/cython",
            nthreads=JOBS,
            compiler_directives={
                "language_level": 3,
                "boundscheck": CHECKED,
                "initializedcheck": CHECKED,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
            },
        ),
        options={"build": {"build_base": BUILD}, "build_ext": {"parallel": JOBS}},
    )

import numpy as np
from setuptools import Extension, setup

import rhs_fast as rhs

module = Extension(
    "c_ga",
    ["module.c", "loops.c"],
    depends=["loops.h"],
    include_dirs=[rhs.get_include(), np.get_include()],
)
setup(ext_modules=[module])

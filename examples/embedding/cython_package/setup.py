import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

import rhs_fast as rhs

loops = Extension(
    "cython_ga.loops", ["cython_ga/loops.pyx"], include_dirs=[rhs.get_include(), np.get_include()]
)
setup(ext_modules=cythonize([loops], language_level=3))

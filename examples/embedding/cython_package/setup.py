from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

import rhs_fast as rhs

loops = Extension(
    "cython_ga.loops", ["cython_ga/loops.pyx"], include_dirs=[rhs.get_include(), np.get_include()]
)
home = str(Path(rhs.__file__).parents[1])  # needed only if rhs_fast is an editable install
setup(ext_modules=cythonize([loops], include_path=[home], language_level=3))

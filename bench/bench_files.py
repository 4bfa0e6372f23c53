"""Reading a landscape, beside `numpy.loadtxt`, which only parses the same file."""

import numpy as np
import pytest

import rhs_fast as rhs

TITLE = "Files"


@pytest.mark.parametrize("length", [14, 20])
@pytest.mark.parametrize("joint", ["", ","])
def test_read(compare, tmp_path, length, joint):
    path, values = tmp_path / "landscape.csv", np.random.default_rng(0).random(2**length).tolist()
    header = ",".join(f"pos{i + 1}" for i in range(length)) if joint else "genotype"
    rows = (f"{joint.join(f'{i:0{length}b}')},{value:.9f}\n" for i, value in enumerate(values))
    path.write_text(f"{header},fitness\n" + "".join(rows))

    def peer():
        return np.loadtxt(path, delimiter=",", skiprows=1)[:, -1]

    job = f"Read CSV, {'a column per locus' if joint else 'genotypes in one column'}"
    size, target = f"{2**length:,} rows", 1 / 4 if length == 20 else None
    compare(job, size, lambda: rhs.read_landscape(path).values, "numpy.loadtxt", peer, target)

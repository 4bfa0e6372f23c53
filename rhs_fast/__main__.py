"""`python -m rhs_fast` is the `rhs` command."""

import sys

from rhs_fast.cli import main

if __name__ == "__main__":
    sys.exit(main())

from rhs_fast._core.parallel import instruction_set as instruction_set
from rhs_fast._core.sampling import sample as sample
from rhs_fast._util.errors import ConvergenceError as ConvergenceError
from rhs_fast._util.errors import TooLargeError as TooLargeError
from rhs_fast._util.verdict import Verdict as Verdict
from rhs_fast.heuristics.base import Heuristic as Heuristic
from rhs_fast.landscapes.builtin import jump as jump
from rhs_fast.landscapes.builtin import leading_ones as leading_ones
from rhs_fast.landscapes.builtin import needle as needle
from rhs_fast.landscapes.builtin import nk as nk
from rhs_fast.landscapes.builtin import onemax as onemax
from rhs_fast.landscapes.builtin import royal_road as royal_road
from rhs_fast.landscapes.builtin import trap as trap
from rhs_fast.landscapes.builtin import unitation as unitation
from rhs_fast.landscapes.files import read_landscape as read_landscape
from rhs_fast.landscapes.landscape import Landscape as Landscape
from rhs_fast.populations.lattice import Lattice as Lattice
from rhs_fast.populations.sets import contains as contains
from rhs_fast.populations.sets import near as near
from rhs_fast.populations.starts import drawn_from as drawn_from

__version__: str

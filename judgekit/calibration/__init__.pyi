from .certificate import Certificate as Certificate
from .edits import Edit as Edit
from .edits import Probe as Probe
from .planning.plan import plan as plan

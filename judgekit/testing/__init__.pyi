from .assertions import assert_no_regression as assert_no_regression
from .assertions import assert_trusted as assert_trusted
from .scripted import ScriptedJudge as ScriptedJudge

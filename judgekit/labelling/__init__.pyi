from .decisions.agreement import measure_agreement as measure_agreement
from .decisions.export import export_training as export_training
from .decisions.extract import extract_decisions as extract_decisions
from .decisions.judging import answer_decisions as answer_decisions
from .decisions.propose import propose_candidates as propose_candidates
from .sheet import export_sheet as export_sheet

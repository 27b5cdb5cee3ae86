"""All stages. Importing a module of declarations adds them to the registry."""

from poolconv.stages.declare import STAGES, Stage
from poolconv.stages.parse import Call, is_stage_word, parse_word, stage_meant

__all__ = ["STAGES", "Call", "Stage", "is_stage_word", "parse_word", "stage_meant"]

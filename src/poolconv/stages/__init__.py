"""All stages. Importing a module of declarations adds them to the registry, in the order that help shows."""

# isort: off
from poolconv.stages import pooling, convolution, filters, values, branches, colour, geometry  # noqa: F401

# isort: on
from poolconv.stages.declare import STAGES, Stage
from poolconv.stages.parse import Call, is_stage_word, parse_word

__all__ = ["STAGES", "Call", "Stage", "is_stage_word", "parse_word"]

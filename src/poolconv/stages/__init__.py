"""All stages. Importing a module of declarations adds them to the registry, in the order that help shows."""

from importlib import import_module

from poolconv.stages.declare import STAGES, Stage
from poolconv.stages.parse import Call, is_stage_word, parse_word, stage_meant

__all__ = ["STAGES", "Call", "Stage", "is_stage_word", "parse_word", "stage_meant"]

for _module in "pooling convolution filters morphology values thresholds casting branches colour geometry".split():  # noqa: SIM905
    import_module(f"{__name__}.{_module}")

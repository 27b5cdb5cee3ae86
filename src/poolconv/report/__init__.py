"""Ways to see stages, pipelines and results: the reference, the plan, pictures, statistics and comparisons."""

"""Ways to see stages and pipelines: the reference, the plan, a contact sheet and shift stability."""

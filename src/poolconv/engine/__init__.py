"""The few kinds of step that stages are made of, and their inner loops."""

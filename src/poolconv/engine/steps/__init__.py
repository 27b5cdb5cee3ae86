"""The kinds of step that stages are made of."""

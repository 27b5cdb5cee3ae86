"""How work gets done: strips, threads, and files that appear whole."""

"""Many inputs: finding them, naming their outputs, running them side by side, and resuming."""

"""Private utilities: argument validation, atomic writes, weights archives, optional extras and parallel execution."""

"""Try a task out before it is saved."""

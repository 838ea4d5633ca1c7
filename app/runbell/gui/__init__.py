"""The window. It shows and asks; `Scheduler` decides."""

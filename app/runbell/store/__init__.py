"""Where tasks, runs and output are kept."""

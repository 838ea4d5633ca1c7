"""When a task is due: its triggers, as forms and as expressions."""

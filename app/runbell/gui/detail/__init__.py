"""The pane that explains one task: its history, durations and output."""

"""What the schedule being typed would do."""

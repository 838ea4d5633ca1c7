"""Doing what a task says: one runner for each kind of action."""

"""Decisions, as functions of values. Nothing here does I/O, reads a clock or knows of Qt."""

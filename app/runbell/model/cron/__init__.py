"""Cron expressions: reading them, stepping through them, and putting them in words."""

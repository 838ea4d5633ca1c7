"""RFC 5545 recurrence rules: reading them, stepping through them, and putting them in words."""

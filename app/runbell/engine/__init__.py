"""The loop that wakes, plans, claims and starts. Importing this package does not load Qt."""

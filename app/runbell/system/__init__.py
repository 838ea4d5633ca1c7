"""What differs by operating system: paths, locks, clocks and notifications."""

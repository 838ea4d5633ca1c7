"""What differs by operating system: paths, locks, clocks, sleep and starting at login."""

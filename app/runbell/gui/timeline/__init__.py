"""Past and forecast runs on one axis."""

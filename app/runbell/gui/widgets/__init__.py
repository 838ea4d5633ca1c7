"""Parts that several panes are built from."""

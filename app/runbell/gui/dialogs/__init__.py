"""The small dialogs. The task editor has a package of its own."""

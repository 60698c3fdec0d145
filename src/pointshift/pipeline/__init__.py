"""From settings to a plan of keyed jobs. Nothing here imports torch."""

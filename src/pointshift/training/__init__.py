"""The training objectives and their one loop."""

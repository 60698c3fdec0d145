"""From settings to jobs."""

"""What the workflow's jobs do. A task's key covers its file and all that it imports."""

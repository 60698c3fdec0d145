"""What only a user's own stream needs."""

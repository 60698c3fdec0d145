"""Streams, the one evaluation loop, scores and timing."""

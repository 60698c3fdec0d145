"""Exact shortcuts, which are taken only where nobody could tell."""

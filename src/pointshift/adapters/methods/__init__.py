"""The built-in methods, one in each file."""

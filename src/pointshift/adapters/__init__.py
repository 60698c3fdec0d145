"""One file for each method of test-time adaptation, and their protocol."""

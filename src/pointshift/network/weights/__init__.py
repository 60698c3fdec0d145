"""Reading and writing weights: our files, and other people's."""

"""Sampling, neighbours, Chamfer distance and frames."""

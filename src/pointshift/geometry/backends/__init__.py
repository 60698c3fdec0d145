"""Implementations of `geometry.operations`: each has farthest_points, nearest and chamfer."""

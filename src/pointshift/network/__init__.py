"""Point-MAE, its heads and its checkpoints."""

"""Readers, downloads, the generated shapes and the store."""

"""One function for each `view`: from a part to its tables and figures."""

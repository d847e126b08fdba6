"""Label tables and folder layouts, each read into the same rows."""

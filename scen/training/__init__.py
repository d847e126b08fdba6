"""One loop for any method."""

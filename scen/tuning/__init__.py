"""Training the backbone too."""

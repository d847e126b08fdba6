"""Using a trained model: predictions, retrieval and export."""

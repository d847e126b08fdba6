"""A run's life in the store: planned, trained, evaluated and published. Each stage is idempotent."""

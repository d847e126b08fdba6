"""Which model is in production: the gate, promotion and rollback."""

"""What each command does, and what it reuses. It needs no Prefect: flows only watch and spread it."""

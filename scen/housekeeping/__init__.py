"""`scen rm` and `scen gc`: deleting from the store, beside whatever else is at work in it."""

"""SCEN's networks and losses. Axes: B batch, F features, D prototype width, S states, O objects, P pairs."""

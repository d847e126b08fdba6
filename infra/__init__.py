"""What runs the cluster."""

import flows  # noqa: F401  It turns telemetry off, for us and for the processes that we start.

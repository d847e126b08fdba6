"""Sampling, one step and the epoch loop. Axes: N training rows, B anchors, F features."""

"""Recognise state-object pairs that were never seen in training."""

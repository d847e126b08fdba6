"""Layouts in, one sample table out."""

"""The field's standard evaluation, streamed. Axes: N images, P pairs, K ranks."""

"""Ways to score pairs, all behind the protocol in protocol.py.

Axes: N images, B a batch's images, F features, T the backbone's output, S states, O objects, P pairs.
"""

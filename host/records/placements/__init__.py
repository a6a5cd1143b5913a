"""The lossy placements: choosing hidden messages and cluster sizes, and decoding a connection matrix."""

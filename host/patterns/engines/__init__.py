"""Engines: where a dense memory's locations are held and scanned."""

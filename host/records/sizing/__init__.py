"""Choosing a shape and a placement for a table, by building memories and measuring them."""

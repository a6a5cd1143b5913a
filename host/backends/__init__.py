"""The back ends that memories run on, and the choice among them."""

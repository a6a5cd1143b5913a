"""The datapath of the placement ``hashed``: a search of completions, verified against the connections."""

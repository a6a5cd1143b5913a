"""The datapath of the placements counter and fitted."""

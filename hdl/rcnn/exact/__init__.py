"""The datapath of an exact memory with one hidden neuron for each record."""

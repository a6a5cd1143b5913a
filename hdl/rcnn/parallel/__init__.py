"""The fully parallel circuits of Danilo et al. (2015), with every connection in a flip-flop."""

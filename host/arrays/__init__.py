"""Array operations that several memories share."""

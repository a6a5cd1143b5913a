"""The datapath of an exact memory whose hidden neurons select rows of records in RAM."""

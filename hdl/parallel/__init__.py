"""The gate counts of the fully parallel circuits."""

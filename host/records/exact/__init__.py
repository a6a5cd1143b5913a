"""The exact shape on a CPU: a table of packed records, and the indexes that search it."""

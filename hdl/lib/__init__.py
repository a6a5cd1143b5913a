"""Generic hardware blocks: signals, streams, RAMs, FIFOs and searches of wide vectors."""

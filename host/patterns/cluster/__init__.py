"""Back end ``ray``: dense memories sharded over a cluster."""

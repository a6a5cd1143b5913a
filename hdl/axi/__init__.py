"""The AXI shell: the registers and the two streams around a datapath."""

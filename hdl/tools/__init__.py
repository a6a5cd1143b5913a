"""The external tools: Verilator, yosys and nextpnr."""

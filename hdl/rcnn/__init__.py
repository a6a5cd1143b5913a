"""The datapaths, and the blocks that several of them share."""

"""The largest sizes that an R-CNN accepts. docs/records.md lists them."""

MAX_CLUSTERS = 4096
MAX_ALPHABET = 1 << 62
MAX_RECORDS = 1 << 27  # in the exact shape
MAX_CELLS = 1 << 30  # records times clusters, in the exact shape and in one result of find_matches
MAX_HIDDEN_CLUSTERS = 64
MAX_BITS = 1 << 30  # of a connection matrix
MAX_STORED = 1 << 53  # stores into a lossy shape, which never fills
MAX_RETRIES = 1 << 16  # recalls with which a lossy memory corrects one cue, for one error count

"""The reads of a label memory on an OpenCL device."""

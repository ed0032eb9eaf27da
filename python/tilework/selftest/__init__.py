"""`python -m tilework.selftest` checks and times the library's kernels on this machine's GPU."""

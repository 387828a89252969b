"""Finishing and checking merges: clashes, clones without the driver, and servers."""

"""The graph: ids, the locked file, queries and edits."""

"""Getting finished work onto the user's branch: checks, the merge queue and the branch."""

"""Finding a dataset's files, and copying their contents into the store."""

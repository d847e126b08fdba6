"""The commands. Each imports the library inside its function, so that --help is quick."""

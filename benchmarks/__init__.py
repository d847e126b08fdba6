"""Each stage beside a plain baseline and the machine's limit. Run `python -m benchmarks --help`."""

"""The command line. It parses arguments, calls the library and prints; it holds no logic."""

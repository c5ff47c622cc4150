"""The settings of an env and of a run, how they are declared, and their TOML files."""

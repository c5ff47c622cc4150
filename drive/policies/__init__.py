"""What drives the rows: built-in drivers, and trained ones. None of this needs torch to load."""

from drive.policies.load import Policy, load_policy

__all__ = ["Policy", "load_policy"]

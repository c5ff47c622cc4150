"""What drives the rows: built-in drivers, and trained ones. None of this needs torch to load."""

from drive.policies.env_view import EnvView
from drive.policies.load import load_policy
from drive.policies.policy import Policy

__all__ = ["EnvView", "Policy", "load_policy"]

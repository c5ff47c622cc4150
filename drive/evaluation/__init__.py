"""Scoring a policy on every scene of a source."""

from drive.evaluation.results import Evaluation
from drive.evaluation.scoring import evaluate

__all__ = ["Evaluation", "evaluate"]

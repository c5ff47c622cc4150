"""Carrying a worker's result, or its exception with the traceback, back to the caller."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any

Outcome = tuple[Any, Exception | None]
Reply = Callable[[], Any]  # waits for a worker's result, or raises its exception
Dumps = Callable[[Any], bytes]


def attempt(function: Callable[[Any], Any], item: Any, dumps: Dumps = pickle.dumps) -> Outcome:
    """`dumps` is what will pickle the outcome. An exception that cannot travel becomes text."""
    try:
        return function(item), None
    except Exception as error:
        trace = traceback.format_exc()
        try:
            pickle.loads(dumps(error))
        except Exception:
            return None, RuntimeError(trace)
        error.add_note(f"In a worker:\n{trace}")
        return None, error


def unwrap(outcome: Outcome) -> Any:
    result, error = outcome
    if error is not None:
        raise error
    return result

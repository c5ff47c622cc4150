"""What a submission says about its method and its authors."""

import math
import re
from collections.abc import Iterable
from typing import Any

from drive.config.fields import unknown
from drive.errors import ConfigError
from drive.policies.load import BUILT_IN, trained_behind
from drive.policies.policy import Policy
from drive.scenes.readers.waymo_proto import message_class

SUBMISSION = "SimAgentsChallengeSubmission"
_CLOSED_LOOP = "acknowledge_complies_with_closed_loop_requirement"
_USES = ("uses_lidar_data", "uses_camera_data", "uses_public_model_pretraining")
_LISTS = ("authors", "public_model_names")
DETAILS = (
    "account_name",
    "unique_method_name",
    "affiliation",
    "description",
    "method_link",
    "num_model_parameters",
    *_LISTS,
    *_USES,
    _CLOSED_LOOP,
)


def header(policy: Policy, along_lanes: bool, details: Iterable[tuple[str, str]]) -> Any:
    """A submission without scenes: what is known of the policy, with `details` on top."""
    message = message_class(SUBMISSION)(
        submission_type=1,
        unique_method_name="drive",
        description=_description(policy, along_lanes),
        num_model_parameters=_parameters(policy),
        **dict.fromkeys(_USES, False),
    )
    for key, value in details:
        if key not in DETAILS:
            raise unknown("submission detail", key, DETAILS)
        if value.encode(errors="replace").decode() != value:
            raise ConfigError(f"the detail {key} is not valid UTF-8")
        if key in _LISTS:
            getattr(message, key).append(value)
        elif key in (*_USES, _CLOSED_LOOP):
            if value.lower() not in ("true", "false"):
                raise ConfigError(f"the detail {key} must be true or false, got {value!r}")
            setattr(message, key, value.lower() == "true")
        else:
            setattr(message, key, value)
    if getattr(message, _CLOSED_LOOP) and not along_lanes:
        raise ConfigError(f"{_CLOSED_LOOP} needs --goals lanes: logged goals come from the future")
    return message


def shortcomings(message: Any) -> list[str]:
    """The details that Waymo asks for and that the header lacks."""
    met = {
        "account_name=EMAIL": message.account_name,
        "num_model_parameters=NUMBER, such as 200K": re.fullmatch(
            r"\d+[KMBT]", message.num_model_parameters
        ),
        "public_model_names=NAME": message.public_model_names
        or not message.uses_public_model_pretraining,
    }
    return [detail for detail, given in met.items() if not given]


def _description(policy: Policy, along_lanes: bool) -> str:
    if policy == BUILT_IN["replay"]:
        return "The logged future itself, as a reference."
    if along_lanes:
        return "A policy in the drive simulator, with goals drawn along the lanes."
    return "A policy in the drive simulator. Each agent was given its logged goal."


def _parameters(policy: Policy) -> str | None:
    """In Waymo's notation. Those of the user's own code are unknown."""
    if trained := trained_behind(policy):
        return f"{math.ceil(trained.parameters / 1000)}K"
    return "0K" if policy in BUILT_IN.values() else None

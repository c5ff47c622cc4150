"""The Waymo Open Motion Dataset's protobuf messages, declared here so that nothing is compiled.

Only the fields in use are listed; the parser skips the others. Enums are read as integers.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from drive.errors import require

_PACKAGE = "drive.waymo"
# A field is "[repeated|packed] type name number". Parsing accepts repeats in either form.
_MESSAGES = {
    "Scenario": (
        "repeated double timestamps_seconds 1",
        "repeated Track tracks 2",
        "repeated int32 objects_of_interest 4",
        "bytes scenario_id 5",
        "int32 sdc_track_index 6",
        "repeated DynamicMapState dynamic_map_states 7",
        "repeated MapFeature map_features 8",
        "int32 current_time_index 10",
        "repeated RequiredPrediction tracks_to_predict 11",
    ),
    "Track": ("int32 id 1", "int32 object_type 2", "repeated ObjectState states 3"),
    "ObjectState": (
        "double center_x 2",
        "double center_y 3",
        "double center_z 4",
        "float length 5",
        "float width 6",
        "float height 7",
        "float heading 8",
        "float velocity_x 9",
        "float velocity_y 10",
        "bool valid 11",
    ),
    "RequiredPrediction": ("int32 track_index 1", "int32 difficulty 2"),
    "DynamicMapState": ("repeated LaneState lane_states 1",),
    "LaneState": ("int64 lane 1", "int32 state 2", "MapPoint stop_point 3"),
    "MapPoint": ("double x 1", "double y 2", "double z 3"),
    "MapFeature": (
        "int64 id 1",
        "Lane lane 3",
        "Line road_line 4",
        "Line road_edge 5",
        "StopSign stop_sign 7",
        "Polygon crosswalk 8",
        "Polygon speed_bump 9",
        "Polygon driveway 10",
    ),
    "Lane": (
        "double speed_limit_mph 1",
        "int32 type 2",
        "repeated MapPoint polyline 8",
        "packed int64 entry_lanes 9",
        "packed int64 exit_lanes 10",
        "repeated LaneNeighbor left_neighbors 11",
        "repeated LaneNeighbor right_neighbors 12",
    ),
    "LaneNeighbor": (
        "int64 feature_id 1",
        "int32 self_start_index 2",
        "int32 self_end_index 3",
        "repeated Boundary boundaries 6",
    ),
    "Boundary": ("int32 lane_start_index 1", "int32 lane_end_index 2", "int32 boundary_type 4"),
    "Line": ("int32 type 1", "repeated MapPoint polyline 2"),
    "StopSign": ("repeated int64 lane 1", "MapPoint position 2"),
    "Polygon": ("repeated MapPoint polygon 1",),
    "Example": ("Features features 1",),
    "Features": ("repeated NamedFeature feature 1",),
    "NamedFeature": ("bytes key 1", "Feature value 2"),
    "Feature": ("BytesList bytes_list 1", "FloatList float_list 2", "Int64List int64_list 3"),
    "BytesList": ("repeated bytes value 1",),
    "FloatList": ("packed float value 1",),
    "Int64List": ("packed int64 value 1",),
    "SimAgentsChallengeSubmission": (
        "repeated ScenarioRollouts scenario_rollouts 1",
        "int32 submission_type 2",
        "string account_name 3",
        "string unique_method_name 4",
        "repeated string authors 5",
        "string affiliation 6",
        "string description 7",
        "string method_link 8",
        "bool uses_lidar_data 9",
        "bool uses_camera_data 10",
        "bool uses_public_model_pretraining 11",
        "string num_model_parameters 12",
        "repeated string public_model_names 13",
        "bool acknowledge_complies_with_closed_loop_requirement 14",
    ),
    "ScenarioRollouts": ("string scenario_id 1", "repeated JointScene joint_scenes 2"),
    "JointScene": ("repeated SimulatedTrajectory simulated_trajectories 1",),
    "SimulatedTrajectory": (
        "packed float center_x 2",
        "packed float center_y 3",
        "packed float center_z 4",
        "packed float heading 5",
        "int32 object_id 6",
        "packed float width 7",
        "packed float length 8",
        "packed float height 9",
        "int32 object_type 10",
        "packed bool valid 11",
    ),
}


@cache
def message_class(name: str) -> Any:
    """The class of a message above, such as "Scenario" or "SimAgentsChallengeSubmission"."""
    descriptor = _pool().FindMessageTypeByName(f"{_PACKAGE}.{name}")
    return protobuf("message_factory").GetMessageClass(descriptor)


def protobuf(module: str) -> Any:
    return require(f"google.protobuf.{module}", "waymo", "Waymo's protobuf format")


@cache
def _pool() -> Any:
    """A pool of our own, so that Waymo's package can be imported beside this one."""
    descriptors = protobuf("descriptor_pb2")
    field_kinds = descriptors.FieldDescriptorProto
    file = descriptors.FileDescriptorProto(name="waymo.proto", package=_PACKAGE, syntax="proto2")
    for message_name, declarations in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for declaration in declarations:
            *label, kind, name, number = declaration.split()
            field = message.field.add(name=name, number=int(number))
            field.label = field_kinds.LABEL_REPEATED if label else field_kinds.LABEL_OPTIONAL
            if label == ["packed"]:
                field.options.packed = True
            if kind in _MESSAGES:
                field.type, field.type_name = field_kinds.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
            else:
                field.type = getattr(field_kinds, f"TYPE_{kind.upper()}")
    pool = protobuf("descriptor_pool").DescriptorPool()
    pool.Add(file)
    return pool

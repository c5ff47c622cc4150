import collections
import os
import pickle
import struct

import numpy as np
import pytest

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.readers.plain_pickle import load_plain
from tests.helpers.scene_files import scenarionet, street

NAME = "sd_0.pkl"
SOUND = pickle.dumps(scenarionet(street()))
RECONSTRUCT, BLANK, _ = np.empty(0).__reduce__()


class Reduced:
    """Is pickled as the given call."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def array_of(shape, data):
    return Reduced(RECONSTRUCT, BLANK, (1, shape, np.dtype("f8"), False, data))


def doubled(times):
    value = [0]
    for _ in range(times):
        value = [value, value]
    return value


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_comes_back(protocol):
    grid = np.arange(6.0).reshape(2, 3)
    arrays = [grid, grid.T, grid.astype(">f4"), grid > 2, np.array(["a", "bc"]), grid[:0]]
    arrays.append(np.arange(24).reshape(2, 3, 4).swapaxes(0, 1))  # newer NumPy stores the axes
    counts = collections.defaultdict(int, {7: np.float32(1.5)})
    scalars = None, True, False, 1, -70_000, 2**70, -(2**70), 0.1, "ü\n\\u", b"\xff", ()
    data = [arrays, counts, {"x"}, frozenset("y"), collections.OrderedDict(a=scalars)]
    data.append(collections.Counter("zz"))
    found, *others = load_plain(pickle.dumps(data, protocol))
    assert [array.tolist() for array in found] == [array.tolist() for array in arrays]
    assert repr(others) == repr([{"7": 1.5}, ["x"], ["y"], {"a": scalars}, {"z": 2}])


def test_numpy_1_and_metadrive_are_not_needed():
    old = pickle.dumps(np.arange(2), 2).replace(b"numpy._core", b"numpy.core")
    assert load_plain(old).tolist() == [0, 1]
    assert load_plain(b"\x80\x02cmetadrive.utils.math\nVector\nK\x01K\x02\x86\x85\x81.") == (1, 2)
    described = b"\x80\x02cmetadrive.scenario.scenario_description\nScenarioDescription\n)\x81"
    assert load_plain(described + b"K\x01K\x02s.") == {"1": 2}


@pytest.mark.parametrize("protocol", [0, 2, 4])
@pytest.mark.parametrize("function", [os.system, os.mkdir, eval, np.load])
def test_a_callable_is_refused_by_name_and_never_runs(
    refusal, tmp_path, monkeypatch, function, protocol
):
    monkeypatch.chdir(tmp_path)
    file = scenarionet(street()) | {"version": Reduced(function, ("echo > ran",))}
    refusal(pickle.dumps(file, protocol), rf"names '\w+\.{function.__name__}'", NAME)
    assert list(tmp_path.iterdir()) == [tmp_path / NAME]


def test_a_scene_that_contains_itself_is_refused(refusal):
    file = scenarionet(street())
    file["metadata"]["scene"] = file
    refusal(pickle.dumps(file), "contains itself", NAME)


SHARED = bytes(80_000)
HOSTILE = {
    "cut": (SOUND[:-1], "cut or damaged"),
    "cut in an array": (SOUND[:1500], "cut or damaged"),
    "huge array": (pickle.dumps(array_of((2**27, 2**20), b"")), "lacks the data"),
    "huge empty array": (pickle.dumps(array_of((2**50, 0), b"")), "impossible shape"),
    "huge blank array": (
        pickle.dumps(Reduced(RECONSTRUCT, (np.ndarray, (2**20, 2**20), b"b"))),
        "lacks the data",
    ),
    "huge ndarray call": (pickle.dumps(Reduced(np.ndarray, ((2**33,),))), "damaged"),
    "huge bytes call": (pickle.dumps(Reduced(bytes, (2**33,))), "damaged"),
    "huge bytes": (b"\x80\x05\x8e" + struct.pack("<Q", 2**40) + b".", "ends early"),
    "huge bytearray": (b"\x80\x05\x96" + struct.pack("<Q", 2**33) + b".", "ends early"),
    "memo": (b"\x80\x04Nr\xff\xff\xff\x7f.", "damaged"),
    "nesting": (b"\x80\x04)" + b"\x85" * 2000 + b".", "nested over"),
    "doubling": (pickle.dumps(doubled(60)), "bytes of unpickled data exceed"),
    "shared text": (pickle.dumps(["0" * 80_000] * 9999), "bytes of unpickled data exceed"),
    "copies": (pickle.dumps([array_of((10_000,), SHARED) for _ in range(999)]), "the same bytes"),
    "object array": (pickle.dumps(np.array([{}])), "an array of 'O8'"),
    "record array": (pickle.dumps(np.zeros(1, "i4,O")), "an array of 'V"),
    "inst": (b"\x80\x02(ios\ngetcwd\n.", "is no data"),
    "extension": (b"\x80\x02\x82\x01.", "is no data"),
    "attribute": (b"\x80\x04cnumpy\ndtype.__call__\n.", "not plain data"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_pickles_are_refused_in_little_memory(refusal, name):
    refusal(*HOSTILE[name], NAME, megabytes=8)


def test_keys_that_would_take_for_ever_to_hash_are_not_hashed():
    pairs = b"K\0" + b"".join(b"q\0h\0\x86" for _ in range(200))
    assert list(load_plain(b"\x80\x04}" + pairs + b"K\x07s.").values()) == [7]


def test_a_flood_of_instructions_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PICKLE_INSTRUCTIONS", 100)
    with pytest.raises(SceneError, match="limit of 100 instructions"):
        load_plain(b"\x80\x04" + b"}" * 100 + b".")

import gzip
import os
import random
import re
import subprocess
import sys
import tracemalloc

import pytest

from drive.errors import MissingExtraError, SceneError
from drive.scenes.check import check_scene
from drive.scenes.limits import MAX_FILE_BYTES
from drive.scenes.readers.opendrive import read_opendrive
from tests.helpers.opendrive import (
    crossroads,
    cubic,
    document,
    elevation,
    lane,
    of_kind,
    road,
    section,
    side_road,
    signal,
    tag,
)

WIDE = section([lane(-1 - index, width=1) for index in range(60)])
BAD_FILES = {
    "damaged or cut short": document(road())[:-40],
    "no element found": "",
    "unknown encoding": '<?xml version="1.0" encoding="nonsense"?><OpenDRIVE/>',
    "<html>, not <OpenDRIVE>": "<html/>",
    "entities": '<!DOCTYPE a [<!ENTITY b "c">]><OpenDRIVE>&b;</OpenDRIVE>',
    "document type": '<!DOCTYPE a SYSTEM "absent.dtd"><OpenDRIVE/>',
    "<include> is refused": document(road(), tag("include", file="part.xodr")),
    "content of 'lanes.xml'": document(road(lanes=tag("include", file="lanes.xml"))),
    "unknown direction 'up'": document(road(lanes=section([lane(-1, direction="up")]))),
    "unknown rule 'ask'": document(road(lanes=section([lane(-1, tag("access", rule="ask"))]))),
    "open to cars": document(road(lanes=section([lane(-1, roadWorks="true")]))),
    "nested more than 64": document("<a>" * 1000),
    "longer than 4 MiB": document(tag("a", b="c" * 5_000_000)),
    "road 1: more than 100,000 elements": document(road("<a/>" * 100_001)),
    "no driving lane": document(road(lanes=section([lane(-1, type="sidewalk")]))),
    "road 1: another road has the same id": document(road(), road()),
    "road without an id: <road> lacks the attribute 'id'": document(road().replace('id="1"', "")),
    "road 1: <geometry> lacks the attribute 'hdg'": document(road().replace("hdg", "h")),
    "road 1: <geometry> has x='NaN'": document(road(x="NaN")),
    "road 1: <geometry> has y='1,5'": document(road(y="1,5")),
    "road 1: <geometry> has x=1e+09": document(road(x=1e9)),
    "road 1: its length 1e+12": document(road(length=1e12)),
    "road 1: its length -1": document(road(length=-1)),
    "road 1: its length is 900 m": document(road().replace('length="100"', 'length="900"', 1)),
    "road 1: <geometry> holds none of": document(road(shape="<bezier/>")),
    "road 1: <spiral> with curvEnd": document(road(shape=tag("spiral", curvStart=0, curvEnd=1e9))),
    "road 1: its geometry or elevation": document(road(elevation(0, 1e308))),
    "road 1: it has no <laneSection>": document(road(lanes="")),
    "road 1: a <laneSection> starts outside": document(road(lanes=section([lane(-1)], s=500))),
    "road 1: its lanes reach more": document(road(lanes=section([lane(-1, width=1e9)]))),
    "road 1: a driving lane is wider": document(road(lanes=section([lane(-1, width=200)]))),
    "road 1: the map's heights span": document(road(elevation(0, 50))),
    "road 1: lane -1 has neither": document(road(lanes=section([lane(-1, width=0)]))),
    "road 1: <lane> has id=0.5": document(road(lanes=section([lane(0.5)]))),
    "two lanes with the same id": document(road(lanes=section([lane(-1)] * 2))),
    "road 1: more than 64 lanes": document(road(lanes=section([lane(-1)] * 65))),
    "unknown unit 'knots'": document(road(tag("type", tag("speed", max=5, unit="knots")))),
    "road 1: <signal> has s='inf'": document(road(signal("inf"))),
    "road 2: the map spans more than 16,000 m": document(road(), road(id=2, x=20_000)),
    "road 1: the map has more than 10,000 km": document(
        *(road(id=id, length=100_000, lanes=WIDE) for id in range(2))
    ),
}


@pytest.mark.parametrize("cause", BAD_FILES)
@pytest.mark.slow
def test_refusals_name_the_file_and_the_cause_and_take_little_memory(tmp_path, cause):
    path = tmp_path / "bad.xodr"
    path.write_text(BAD_FILES[cause])
    tracemalloc.start()
    try:
        with pytest.raises(SceneError, match=f"^{re.escape(str(path))}: .*{re.escape(cause)}"):
            read_opendrive(path)
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "big.xodr").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(SceneError, match=f"big.xodr: .* limit of {MAX_FILE_BYTES:,}"):
        read_opendrive(tmp_path / "big.xodr")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks_and_namespaces_are_fine(tmp_path, encoding):
    path = tmp_path / "straße 1.XODR"
    path.write_text(document(road()).replace("<OpenDRIVE", '<OpenDRIVE xmlns="a"'), encoding)
    assert read_opendrive(path).id == "straße 1"


def test_the_gzip_form_is_read(tmp_path):
    (tmp_path / "town.1.xodrz").write_bytes(gzip.compress(document(road()).encode()))
    scene = read_opendrive(tmp_path / "town.1.xodrz")
    assert (scene.id, len(of_kind(scene, "lane"))) == ("town.1", 2)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
def test_a_latin_1_file_name_gives_a_printable_id(tmp_path):
    path = tmp_path / os.fsdecode("Köln.xodr".encode("latin-1"))
    path.write_text(document(road()))
    scene = read_opendrive(path)
    check_scene(scene)
    assert re.fullmatch("K.ln", scene.id)


@pytest.mark.parametrize("module", ["shapely", "defusedxml.ElementTree"])
def test_a_missing_dependency_names_its_extra(read, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match="'opendrive' extra"):
        read(road())


@pytest.mark.slow
def test_importing_needs_no_extra():
    code = "import sys; sys.modules.update(shapely=None, defusedxml=None); "
    subprocess.run(
        [sys.executable, "-c", code + "import drive.scenes.readers.opendrive"], check=True
    )


def odd_road():
    """Banked, steep and kinked, with lanes that are level, closed in part, and two-way."""
    buses = tag("access", tag("restriction", type="bus"), sOffset=20, rule="allow")
    mark = tag("roadMark", sOffset=5, type="solid broken", laneChange="increase")
    right = [lane(-1, mark, roadWorks="false"), lane(-2, buses, level="true")]
    lanes = section(right, [lane(1, direction="both")])
    stop = signal(9, tag("semantics", tag("priority", type="stop")), type="B2", country="SE")
    bank = tag("lateralProfile", cubic("superelevation", 0.1))
    kink = tag("geometry", "<line/>", s=60, x=60, y=0, hdg=-0.8, length=40) + "</planView>"
    return road(stop, bank, elevation(0, 0.4), lanes=lanes).replace("</planView>", kink)


def fuzzed(seed):
    rng = random.Random(seed)
    taper = lane(-2, cubic("width", 3, -0.1), tag("roadMark", sOffset=0, type="solid"), width=0)
    lanes = cubic("laneOffset") + section([lane(-1, after=-1), taper]) + section([lane(-1)], s=30)
    coefficients = {key + axis: 0 for key in "abcd" for axis in "UV"} | {"bU": 40}
    shapes = [
        tag("spiral", curvStart=0, curvEnd=0.05),
        tag("poly3", a=0, b=0, c=0.01, d=0),
        tag("paramPoly3", **coefficients),
    ]
    crosswalk = tag("objects", tag("object", type="crosswalk", s=5, t=0, length=3, width=8))
    extras = elevation(0, 0.05), crosswalk, signal(20, type="206")
    parts = [road(*extras, id=50, length=40, shape=rng.choice(shapes), lanes=lanes)]
    others = [crossroads(signal(45)), side_road(), [odd_road()], []][seed % 4]
    text = document(*parts, *others)
    values = ["", "nan", "-1", "0", "1", "2", "0.3", "-7", "1e-12", "1e308", "-1e9", "x", "end"]
    for _ in range(rng.randint(1, 4)):
        pattern = rng.choice([r'(?<==")[^"]*'] * 4 + [r"<(\w+)[^<>]*></\1>"])
        found = rng.choice(list(re.finditer(pattern, text)))
        new = rng.choice(["", found[0] * 2]) if found[0].startswith("<") else rng.choice(values)
        text = text[: found.start()] + new + text[found.end() :]
    return text


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_fuzzed_files_give_a_valid_scene_or_a_refusal(tmp_path):
    path = tmp_path / "fuzzed.xodr"
    refused = 0
    for seed in range(300):
        path.write_text(fuzzed(seed))
        try:
            scene = read_opendrive(path)
        except SceneError as error:
            assert str(error).startswith(str(path))
            refused += 1
        else:
            check_scene(scene)
    assert 50 < refused < 250

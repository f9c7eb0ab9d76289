import numpy as np
import pandas as pd
import pytest

from umbel.core.errors import UmbelError
from umbel.steps.regions.reading.locations import locate
from umbel.steps.regions.reading.long_form import wide_table
from umbel.tables.read_options import ReadOptions

LONG = ["country", "partner", "flow", "value"]
TRADE = """flow,country,partner,value,lat,lon,source
export,Peru,"Korea, Rep.",5,,,a
import,Peru,"Korea, Rep.",6,-9.5,-75.5,b
export,Chad,"Korea, Rep.",7,15.5,19.5,a
export,Chad,Peru,8,15.5,19.5,a
"""
FILES = {
    "places.xml": """<elements xmlns="urn:example"><element id="PE" name="Peru" lat="-9.5" lon="-75.5"/>
        <element id="TD"><name>Chad</name><lat>15.5</lat><lon>19.5</lon></element></elements>""",
    "kinds.xml": """<data><categories><category id="1" name="Fish"/></categories>
        <attributes><attribute id="ex" name="export"/><attribute id="cl" name="climate"/></attributes></data>""",
    "links.xml": """<links><link element="PE" category="1" attribute="ex" value="5"/>
        <link element="TD" partner="PE" attribute="ex">8</link>
        <link element="TD" attribute="cl" value="dry"/></links>""",
}


def values(table):
    return {column.name: column.values.to_pylist() for column in table.columns}


@pytest.fixture
def wide(tmp_path):
    def wide(text=TRADE, long=LONG, categories=(), attributes=()):
        (path := tmp_path / "long.csv").write_text(text)
        return wide_table(path, ReadOptions(), long, categories, attributes)

    return wide


@pytest.fixture
def folder(tmp_path):
    def folder(files, categories=(), attributes=()):
        for name, text in (FILES | files).items():
            (tmp_path / name).write_text(text)
        return wide_table(tmp_path, ReadOptions(), None, categories, attributes)

    return folder


def test_long_form_becomes_wide(wide):
    table = wide()
    assert list(values(table).items()) == [
        ("country", ["Peru", "Chad"]),
        ("lat", [-9.5, 15.5]),
        ("lon", [-75.5, 19.5]),
        ("Korea, Rep..export", [5, 7]),
        ("Korea, Rep..import", [6, None]),
        ("Peru.export", [None, 8]),
    ]
    assert "source" in table.reading.notes[0]
    assert locate(table).spherical


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_pivot(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"e": rng.integers(20, size=200), "a": rng.choice(list("pqrs"), 200), "v": rng.random(200)})
    frame = frame.drop_duplicates(["e", "a"])
    found = pd.DataFrame(values(wide_table(frame, ReadOptions(), ["e", "a", "v"], (), ()))).set_index("e")
    expected = frame.pivot(index="e", columns="a", values="v")
    pd.testing.assert_frame_equal(found, expected, check_like=True, check_names=False)


@pytest.mark.parametrize("categories", [["Korea, Rep."], ["korea", "rep."]])
def test_choosing_categories_and_attributes(wide, categories):
    assert list(values(wide(categories=categories, attributes=["EXPORT"])))[3:] == ["Korea, Rep..export"]


def test_each_attribute_has_its_own_type(wide):
    table = wide("id,what,value\nA,size,1.5\nA,soil,clay\nB,size,2\nB,soil,sand\n", ["id", "what", "value"])
    assert values(table) == {"id": ["A", "B"], "size": [1.5, 2], "soil": ["clay", "sand"]}


def test_an_exact_repeat_is_reported(wide):
    assert "Counted once 1 link" in wide(TRADE + "export,Chad,Peru,8,,,a\n").reading.notes[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": TRADE + "export,Chad,Peru,9,,,a\n"}, r"'Chad' has two values.*8 \(line 5\) and 9 \(line 6\)"),
        ({"text": TRADE + "export,,Peru,9,,,a\n"}, "line 6.*'country' is blank"),
        ({"attributes": ["exprot"]}, "Did you mean 'export'"),
        ({"categories": ["Pero"]}, "Did you mean 'Peru'"),
        ({"categories": ["Peru"], "attributes": ["import"]}, "No link"),
        ({"long": None}, "--long element"),
        ({"long": ["country", "flow", "flow"]}, "twice"),
        ({"long": ["country", "flow", "value"], "categories": ["Peru"]}, "does not apply"),
    ],
)
def test_bad_long_form(wide, options, message):
    with pytest.raises(UmbelError, match=message):
        wide(**options)


def test_a_folder_of_xml(folder):
    assert values(folder({})) == {
        "id": ["PE", "TD"],
        "name": ["Peru", "Chad"],
        "lat": [-9.5, 15.5],
        "lon": [-75.5, 19.5],
        "climate": [None, "dry"],
        "Fish.export": [5, None],
        "Peru.export": [None, 8],
    }
    assert list(values(folder({}, ["PE", "fish"], ["ex"])))[4:] == ["Fish.export", "Peru.export"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<link element="PX" attribute="ex" value="1"/>', "more.xml.*no element 'PX'"),
        ('<link element="PE" attribute="im" value="1"/>', "no attribute 'im'"),
        ('<link element="PE" attribute="ex"/>', "no value"),
        ('<link element="PE" category="1" attribute="ex" value="6"/>', r"5 \(links.xml\) and 6 \(more.xml\)"),
        ('<element id="PE"/>', "second time"),
        ('<element name="Fiji"/>', "no id"),
        ("<links>", "not well-formed"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
    ],
)
def test_bad_xml(folder, text, message):
    with pytest.raises(UmbelError, match=message):
        folder({"more.xml": text})

import numpy as np
import pytest

from geoviz.data.files.shapes import read_cloud
from geoviz.data.loading import load_dataset
from geoviz.errors import UserError
from geoviz.smoothing.logs import read_log


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "d.csv").write_text(text, "utf-8")
        return load_dataset(tmp_path / "d.csv")

    return from_text


def labels_of(data):
    return [data.class_names[label] for label in data.test.labels]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("x,y,label\n1.5,2000,0\n-3,4,1\n", None),
        ("label,y,x\n0,2000,1.5\n1,4,-3\n", "order of their names"),
        ("x,y,group\n1.5,2000,0\n-3,4,1\n", "'group' for the label"),
        ("kind,X (cm),Y (cm)\n0,1.5,2000\n1,-3,4\n", "'kind' for the label"),
        ("x1,x2,y\n1.5,2000,0\n-3,4,1\n", None),
        ("f10,f9,class\n2000,1.5,0\n4,-3,1\n", "order of their names"),
        ("id,name,x,y,label\n7,Al,1.5,2000,0\n8,Bo,-3,4,1\n", "Left out 2 columns: 'id', 'name'"),
        (",0,1,label\n0,1.5,2000,0\n1,-3,4,1\n", "Left out 1 column"),
        ("label,400,410\n0,1.5,2000\n1,-3,4\n", None),
        ('x,y,label\n"1,5","2000,0",0\n-3,4,1\n', None),
        ("x;y;label\n1,5;2.000;0\n−3;4;1\n", "2.000 as having a thousands mark"),
        ('x,y,label\n1.5,"2,000",0\n-3,4,1\n', "2,000 as having a thousands mark"),
        ("x;y;label\n1,5;2\u00a0000,0;0,0\n-3;4;1,0\n", None),
        ("Points, by Al, in May\nx,y,label\n1.5,2000,0\n# a remark, or two, or more\n-3.,4,1\n", None),
        ("x,y,label\n1.5,2000,0\n# 9,9,1\nx,y,label\n-3,4,1\n", "Skipped 1 row"),
        ("# x y label\n1.5e+00 2e+03 0.0e+00\n-3e+00  4e+00 1.0e+00\n", None),
        ("```csv\nx|y|label\n1.5|2000|0\n-3|4|1\n```\n", None),
        ("# seed, 1, 2, 3\n1.5,2000,0\n-3,4,1\n", "last column was taken for the label"),
    ],
)
def test_the_same_points_however_they_are_written(read, text, note):
    data = read(text)
    assert (data.test.stored.tolist(), labels_of(data)) == ([[1.5, 2000], [-3, 4]], ["0", "1"])
    assert note in " ".join(data.notes) if note else data.notes == ()


@pytest.mark.parametrize(
    ("form", "labels"),
    [
        ("label,x,y\n{},1,2\n{},3,4\n{},5,6", ["#2", "none", "#"]),
        ("{},1,2\n{},3,4\n{},5,6", ["#2", "none", "#3"]),
        ("{},1,2\n{},3,4\n{},5,6", ["target", "decoy", "target"]),
        ("x,y,colour\n1,2,{}\n3,4,{}\n5,6,{}", ["red", "NA", "red"]),
        ("age,income,job\n1,2,{}\n3,4,{}\n5,6,{}", ["cook", "target", "y"]),
        ("x\ty\tlabel\n1\t2\t{}\n3\t4\t{}\n5\t6\t{}", ["class 1", "class 2", "class 1"]),
    ],
)
def test_no_row_is_lost_for_its_label(read, form, labels):
    data = read(form.format(*labels))
    assert (data.test.stored.tolist(), labels_of(data)) == ([[1, 2], [3, 4], [5, 6]], labels)


@pytest.mark.parametrize(
    ("name", "height"),
    [("pixel{index}", 8), ("p_{index}", 8), ("{index}", 8), ("{row}x{column}", 4), ("x{column}_y{row}", 16)],
)
def test_pixels_go_by_their_numbers(read, name, height):
    image = np.random.default_rng(0).integers(256, size=(height, 64 // height))
    cells = {
        name.format(index=index, row=row + 1, column=column + 1): str(value)
        for index, ((row, column), value) in enumerate(np.ndenumerate(image))
    }
    names, values = zip(*sorted(cells.items()), strict=True)
    data = read(f"{','.join(names)},label\n{','.join(values)},7\n")
    assert np.array_equal(data.test.stored[0, 0], image)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x;y;label\n600;1;0\n1.980;2;1\n", "Line 3 has 1.980, which could be 1.98 or 1980"),
        ("x,y,label\n600,1,0\n1.980,2,1\n", "could be 1.98 or 1980"),
        ('x,y,label\n"21,000",1,0\n"1,980",2,1\n', "could be 21 or 21000"),
        ("x;y;label\n0.5;1;0\n1,980;2;1\n", "could be 1.98 or 1980"),
        ("x,y,label\n1,5,2,5,cat\n3,5,4,5,dog\n", "Line 2 has more than 3"),
        ("x,y\n1,0\n2,1\n", "no label columns"),
        ("x,y,weight\n1,0,0.5\n2,1,0.7\n", "no label columns"),
        ("x,y,x,label\n1,2,3,0\n", "'x' twice"),
        ("label,x,y\n1,1,2\n#1,3,4\n", "could be a comment"),
        ("label,x,y\n1,1,2\n#N/A,3,4\n", "Line 3 has no label"),
        ("label,x,y\n1,1,2\nNaN,3,4\n", "Line 3 has no label"),
        ("label,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "sum up"),
    ],
)
def test_what_could_be_misread_is_refused(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


def test_point_files_and_logs_read_numbers_as_tables_do():
    plain = read_cloud(b"1500.5 2 3\n4 5 -6000", "a.xyz")
    assert np.array_equal(read_cloud(b'"1,500.5",2,3\n4,5,"-6,000.0"', "a.xyz"), plain)
    assert np.array_equal(read_cloud(b"1.500,5;2;3\n4;5;-6.000,0", "a.xyz"), plain)
    assert read_log(b'radius,correct\n"0,5",TRUE\n"1,234",1\n2,0', "log").radii.tolist() == [0.5, 1.234, -1]

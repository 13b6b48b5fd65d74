import shutil

import pytest
import torch

from geoviz.data.loading import load_dataset
from geoviz.errors import UserError
from tests.data.photographs import write_photographs

NAMES = ["a.jpg", "b b.jpg", "c.png", "d.jpg"]
LABELS = {"a.jpg": "cat", "b b.jpg": "dog", "c.png": "cat", "d.jpg": "dog"}
ROWS = "a.jpg,cat\nb b.jpg,dog\nc.png,cat\nd.jpg,dog\n"


@pytest.fixture
def root(tmp_path):
    return write_photographs(tmp_path / "set", [f"pics/{name}" for name in NAMES])


def labels_by_name(data, split):
    names = (name.rpartition("/")[2] for name in split.example_names())
    return {name: data.class_names[label] for name, label in zip(names, split.labels.tolist(), strict=True)}


@pytest.mark.parametrize("given", ["table", "folder", "zip"])
@pytest.mark.parametrize(
    "text",
    [
        "filename,label\n" + ROWS,
        ROWS,
        "File,Truth\nfilename,label\n" + ROWS,
        "\ufeffMy pets\r\n\r\nImage;Species\r\n" + ROWS.replace(",", ";").replace("\n", "\r\n"),
        "id\tbreed\n" + ROWS.replace(",", "\t").replace(".jpg", "").replace(".png", ""),
        ',class,path,by\n0,cat,pics\\a.jpg,x\n1,dog,"./pics/b b.jpg",y\n2,cat,pics/c.png,\n3,dog,pics/d.jpg,x\n',
        "file, cat, dog\na.jpg, 1, 0\nb b.jpg, 0, 1\nc.png, 1, 0\nd.jpg, 0, 1\n",
    ],
)
def test_tables_as_people_save_them(root, text, given):
    (root / "labels.csv").write_bytes(text.encode())
    source = {"table": root / "labels.csv", "folder": root}.get(given)
    data = load_dataset(source or shutil.make_archive(root.with_name("z"), "zip", root.parent, "set"))
    assert labels_by_name(data, data.test) == LABELS and data.undivided
    assert data.test.limited(2).labels.tolist() == [0, 1]
    assert torch.equal(data.test.stored, load_dataset(root / "pics").test.stored[[0, 2, 1, 3]])


def test_parts_come_from_a_column_or_from_the_tables_names(root, tmp_path):
    (root / "labels.csv").write_text("file,label,split\na.jpg,0,train\nb b.jpg,1,train\nc.png,0,test\nd.jpg,1,test")
    data = load_dataset(root)
    assert labels_by_name(data, data.test) == {"c.png": "0", "d.jpg": "1"} and len(data.train) == 2

    both = write_photographs(tmp_path / "both", ["train/1.jpg", "train/2.jpg", "test/1.jpg", "test/2.jpg"])
    (both / "train.csv").write_text("id,label\n1,x\n2,y\n")
    (both / "sample_submission.csv").write_text("id,label\n1,x\n2,x\n")
    data = load_dataset(both)
    assert data.undivided and "Skipped 2 images that no row names: 'test/1.jpg'" in " ".join(data.notes)
    (both / "test.csv").write_text("id,label\n1,y\n2,x\n")
    data = load_dataset(both)
    assert data.test.example_names().tolist() == ["test/2.jpg", "test/1.jpg"] and len(data.train) == 2


@pytest.mark.parametrize("given", ["labels.csv", "."])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROWS + "gone.jpg,cat", "1 image that can't be found, the first on line 5"),
        (ROWS + "a.jpg,dog", "Lines 1 and 5 give 'pics/a.jpg' different labels"),
        (ROWS + "../outside.jpg,dog", "Line 5 .* outside the table's folder"),
        (ROWS + "pics/../../outside.jpg,dog", "outside the table's folder"),
        (ROWS + "{outside},dog", "outside the table's folder"),
        (ROWS.replace("d.jpg,dog", "d.jpg,"), "Line 4 has no label"),
        ("file,age,breed\na.jpg,3,x\n", "could be any of 'age', 'breed'"),
        ("file,weight\na.jpg,1.5\n", "not whole numbers or names"),
        ("file,cat,dog\na.jpg,1,1\n", "Line 2 marks 2 classes"),
    ],
)
def test_doubtful_tables_are_refused(root, text, cause, given):
    outside = write_photographs(root.parent, ["outside.jpg"]) / "outside.jpg"
    (root / "labels.csv").write_text(text.format(outside=outside))
    with pytest.raises(UserError, match=cause):
        load_dataset(root / given)


def test_class_folders_outrank_a_table_and_points_may_mention_files(tmp_path):
    root = write_photographs(tmp_path / "d", ["x/0.jpg", "y/1.jpg"])
    (root / "labels.csv").write_text("x/0.jpg,a\ny/1.jpg,b\n")
    assert load_dataset(root).class_names == ("x", "y") and "'labels.csv'" in load_dataset(root).notes[0]
    assert load_dataset(root / "labels.csv").class_names == ("a", "b")
    (tmp_path / "points.csv").write_text("x,y,label,source\n0.5,1,a,p.jpg\n2,3,b,q.jpg\n")
    assert load_dataset(tmp_path / "points.csv").spec.kind == "vector"

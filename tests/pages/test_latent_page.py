import io
import re

import numpy as np
from PIL import Image

import geoviz
from geoviz.data.pictures import png_uri


def filmstrip(app):
    (html,) = (each.proto.body for each in app.get("html") if 'class="filmstrip"' in each.proto.body)
    return re.findall(r'src="([^"]*)"', html)


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def test_any_two_test_images_are_the_ends_until_another_class_is_chosen(open_page, sample):
    app = open_page("latent", a=1234, b=7)
    frames = filmstrip(app)
    assert [frames[0], frames[-1]] == [png_uri(sample.test.inputs()[row]) for row in (1233, 6)]
    app.selectbox(key="to").select("5").run()
    assert filmstrip(app)[0] == frames[0] and filmstrip(app)[-1] in map(png_uri, sample.test.of_class(5))


def test_the_switch_to_photographs_survives_a_point_beyond_their_map(open_page):
    app = open_page("latent", x=11, y=7, a=2000)
    app.segmented_control(key="gallery").set_value("Photographs").run()
    assert not (app.exception or app.error) and app.selectbox(key="model").value == "cifar-erm" and filmstrip(app)


def test_two_uploads_become_the_ends_and_a_broken_one_is_refused(open_page, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 16, 16, 3), np.uint8)
    labels = np.arange(12) % 2
    np.savez(tmp_path / "own.npz", x_train=pixels[:6], y_train=labels[:6], x_test=pixels[6:], y_test=labels[6:])
    run = geoviz.train(data=tmp_path / "own.npz", arch="mlp-small", epochs=1, validation=0)
    app = open_page("latent", model=run.id)
    for number in (0, 1):
        app.file_uploader(key="own_picture").set_value((f"../{number}.png", png(pixels[number]), "image/png")).run()
    own = geoviz.load_dataset(tmp_path / "own.npz").train.inputs()
    assert filmstrip(app)[::6] == [png_uri(own[0]), png_uri(own[1])]
    app.file_uploader(key="own_picture").set_value(("notes.png", b"no image", "image/png")).run()
    assert "notes" in app.error[0].value and filmstrip(app)[0] == png_uri(own[0])


def test_point_clouds_get_frames_and_no_map(open_page):
    app = open_page("latent", model="solids-wdc")
    assert not app.error and sum('class="filmstrip"' in each.proto.body for each in app.get("html")) == 2

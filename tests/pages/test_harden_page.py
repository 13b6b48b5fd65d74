from geoviz.jobs.worker import serve


def captions(app):
    return " ".join(each.value for each in app.caption)


def test_more_test_images_reuse_the_training_and_the_page_says_so(open_page, store, steps_a_minute):
    steps_a_minute(3)
    app = open_page("harden", minutes="1", limit="5")
    assert "It trains for" in captions(app)
    app.button(key="job-start").click().run()
    serve(store, idle_seconds=0.1)
    (run,) = store.jobs("runs")
    assert "trained already" in captions(open_page("harden", minutes="1", limit="6"))
    assert "It trains for" in captions(open_page("harden", minutes="2", limit="6"))

    training = open_page("train", run=run.id)
    assert any("Test accuracy" in each.value for each in training.markdown)
    assert "No geodesic" not in captions(training)

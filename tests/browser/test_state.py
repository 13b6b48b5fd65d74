"""Whatever was set is still there after a reload, Back, a visit to another page, and in a copied link."""

import os

import pytest
from filelock import FileLock
from playwright.sync_api import expect

import geoviz
from tests.browser import driving
from tests.browser.controls import Tab

LOG = b"idx\tradius\tcorrect\n0\t1.5\t1\n1\t2\t0\n"


def sidebar(page):
    return page.get_by_test_id("stSidebarNavLink")


def assert_same(tab, copy, after):
    """The copy is a live tab, since work on the server may still be filling both."""

    def difference():
        here, there = tab.picture() or [], copy.picture() or []
        only = [[line[:200] for line in one if line not in other] for one, other in ((here, there), (there, here))]
        return f"After {after}, {tab.page.url} shows {only[0]}, but {copy.page.url} shows {only[1]}"

    tab.until(lambda: (picture := tab.picture()) and picture == copy.picture(), difference)


def assert_kept(tab, copy):
    page = tab.page
    copy.do(lambda: copy.page.goto(page.url))
    assert_same(tab, copy, "copying its link")

    title = sidebar(page).and_(page.locator("[aria-current]")).locator("p").inner_text()
    # These two have controls of the same names as most other pages.
    other = sidebar(page).filter(has_text="Train" if title == "Certify" else "Certify")
    tab.do(other.click)
    tab.do(page.go_back)
    assert_same(tab, copy, "Back")

    tab.do(other.click)
    tab.do(sidebar(page).filter(has_text=title).click)
    assert_same(tab, copy, "a round trip")

    tab.do(page.reload)
    assert_same(tab, copy, "a reload")


def plots(tab):
    return tab.page.get_by_test_id("stPlotlyChart").count()


def change_controls(tab, changed, sparing):
    """If `sparing`, a change that takes away a plot or an untried control is undone. Whether any was."""
    undone = set()
    while todo := [control for control in tab.controls() if control not in changed | undone]:
        control, *others = todo
        address, before = tab.page.url, plots(tab)
        if tab.change(control):
            assert tab.page.url != address, f"{control} is not in the address {address}"
            is_lossy = plots(tab) < before or not set(others) <= set(tab.controls())
            if sparing and is_lossy and control.option is None:
                tab.do(lambda address=address: tab.page.evaluate(_FOLLOW, address))
                undone.add(control)
                continue
        changed.add(control)
    return bool(undone)


_FOLLOW = """address => {
    history.replaceState({}, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
}"""


def try_view(tab, copy):
    changed = set()
    entries = tab.page.evaluate("history.length")
    has_more = change_controls(tab, changed, sparing=True)
    assert tab.page.evaluate("history.length") == entries
    assert_kept(tab, copy)
    if has_more:
        change_controls(tab, changed, sparing=False)
        assert_kept(tab, copy)
    return len(changed)


@pytest.mark.skipif(not os.environ.get("GEOVIZ_SLOW_TESTS"), reason="takes over ten minutes; set GEOVIZ_SLOW_TESTS=1")
@pytest.mark.parametrize("half", [0, 1])
def test_every_control_of_every_page_and_view_is_kept(page, store, half):
    geoviz.train(arch="mlp-small", epochs=1, train_limit=200)  # Some pages open on the newest run.
    with FileLock(store.root / "worker.lock"):  # No worker starts, so what a page asks for just waits.
        tab = Tab(page)
        copy = Tab(page.context.browser.new_page(viewport=page.viewport_size))
        tab.do(page.reload)
        changed = 0
        for link in sidebar(page).all()[half::2]:
            if not link.get_attribute("aria-current"):
                tab.do(link.click)
            changed += try_view(tab, copy)
            for view in page.locator("nav.views a").all()[1:]:
                tab.do(view.click)
                changed += try_view(tab, copy)
    assert changed > 40


def test_views_share_no_settings_and_uploads_and_typed_text_are_kept(page, store):
    tab = Tab(page)
    tab.do(lambda: page.goto("/theory?topic=Errors&eps=0.35"))
    eps = page.locator(".st-key-eps input")
    tab.do(page.get_by_role("link", name="Worst case").click)
    expect(eps).to_have_value("0.7")  # A slider moves a moment after the server's answer.
    assert "eps" not in page.url
    tab.do(page.get_by_role("link", name="Errors").click)
    expect(eps).to_have_value("0.35")

    tab.do(sidebar(page).filter(has_text="Certify").click)
    page.locator("input[type=file]").set_input_files({"name": "theirs.tsv", "mimeType": "text/plain", "buffer": LOG})
    page.wait_for_url("**logs=theirs.tsv*")
    page.reload()
    driving.wait_for_plot(page, "certified", "data.at(-1).name.includes('theirs.tsv')")
    page.set_viewport_size({"width": 1280, "height": 720})
    table = page.locator(".compact-table")
    assert "Images" in table.inner_text() and table.evaluate("table => table.scrollWidth <= table.clientWidth")

    tab.do(lambda: page.goto("/experiments?view=Start+a+sweep&recipe=your+own"))
    toml = 'title = "Mine & 100% ℓ2"\nseeds = [0]\ntrain = { arch = "mlp-small", epochs = 1, train_limit = 200 }'
    (text := page.get_by_label("A sweep file, in TOML", exact=True)).fill(toml)  # and never left
    page.wait_for_url("**toml=*")
    tab.do(page.reload)
    tab.do(page.get_by_role("link", name="Runs").click)
    tab.do(page.get_by_role("link", name="Start a sweep").click)
    expect(text).to_have_value(toml)

    page.locator(".st-key-job-start button").dblclick()
    page.wait_for_url("**sweep=mine-*")
    tab.do(lambda: page.goto("/experiments"))
    page.get_by_role("heading", name="Mine & 100% ℓ2").wait_for()
    assert len(store.jobs("sweeps")) == 1
    tab.do(page.get_by_role("link", name="Start a sweep").click)
    expect(text).to_have_value(toml)

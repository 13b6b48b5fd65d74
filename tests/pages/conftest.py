import json

import plotly.graph_objects as go
import pytest
from streamlit.testing.v1 import AppTest

from geoviz.paths import UI_ROOT


@pytest.fixture
def open_page(monkeypatch):
    """Opens a page with these URL parameters. No worker starts: a test runs the queue itself."""
    monkeypatch.setattr("geoviz.jobs.worker.ensure_worker", lambda store: None)
    monkeypatch.setattr("app.server.prefetching.start", lambda tasks: None)  # It would outlive the test.

    def opened(name, **query):
        app = AppTest.from_file(UI_ROOT / "app" / "main.py", default_timeout=120).run()
        app.switch_page(f"../pages/{name}.py")
        app.query_params.update(query)
        app.run()
        assert not app.exception
        return app

    return opened


@pytest.fixture
def figures():
    """A page's figures, each validated, which the app itself skips."""
    return lambda app: [go.Figure(json.loads(chart.proto.spec)) for chart in app.get("plotly_chart")]

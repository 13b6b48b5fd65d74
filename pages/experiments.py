from app.experiments.claims_view import show_claims
from app.experiments.run_manager import show_runs
from app.experiments.sweep_launch import show_launcher
from app.experiments.sweep_view import show_sweeps
from app.server import visitor
from app.widgets import layout
from app.widgets.fields import views

VIEWS = {"Results": show_sweeps, "The papers' claims": show_claims, "Runs": show_runs, "Start a sweep": show_launcher}

layout.heading("Experiments", "Sweeps over seeds, the papers' tables beside our own, and all your runs.")
VIEWS[views("View", "view", list(VIEWS))](visitor.store())

"""What the Certify page's controls can ask for. Links to the page need to know it too."""

from typing import Any

from geoviz.smoothing.settings import CertifySettings

SIGMAS = (0.01, 100.0)
MOST_IMAGES = 100_000
PROTOCOLS = {
    "live": "A valid table at once, which rises as the draws come in. All its looks share one α.",
    "table only": "Stops on an image once the table's radii are decided. Fastest, but has no average radius or TSV.",
    "fixed n": "The protocol of Cohen et al., with one look at the end, for comparison with published figures.",
}


def certify_settings(protocol: str, **values: Any) -> CertifySettings:
    settings = CertifySettings(live=protocol == "live", **values)
    if protocol == "table only":
        return settings.model_copy(update={"radii": settings.table_radii()})
    return settings

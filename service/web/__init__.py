"""The clinicians' web page. It asks the same predictor as `/predict` does."""

from service.web.site import routes

__all__ = ["routes"]

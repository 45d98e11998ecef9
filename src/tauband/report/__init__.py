"""An audit as terminal text, as a card in a notebook, and as one self-contained page."""

from tauband.report.markup import card, page
from tauband.report.plain import text

__all__ = ["card", "page", "text"]

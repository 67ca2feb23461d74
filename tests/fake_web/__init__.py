"""A local stand-in for Wikimedia and the image search engines, as strict as the real ones."""

from tests.fake_web.web import FakeWeb

__all__ = ["FakeWeb"]

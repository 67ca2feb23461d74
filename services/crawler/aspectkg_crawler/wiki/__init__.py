"""Reads a MediaWiki page, in any of its markups, into an article."""

from aspectkg_crawler.wiki.page import parse_page
from aspectkg_crawler.wiki.refusals import NotAnArticleError

__all__ = ["NotAnArticleError", "parse_page"]

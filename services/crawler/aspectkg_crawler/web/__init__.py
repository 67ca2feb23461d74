"""Polite and safe requests to the web."""

from aspectkg_crawler.web.budgets import Budgets, Limits, LocalBudgets
from aspectkg_crawler.web.fetcher import Fetcher
from aspectkg_crawler.web.replies import FetchError, Reply

__all__ = ["Budgets", "FetchError", "Fetcher", "Limits", "LocalBudgets", "Reply"]

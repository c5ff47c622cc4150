from tests.view.browser import browser, page  # noqa: F401

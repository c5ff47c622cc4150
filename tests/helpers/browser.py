"""Real headless Chromium, on file:// pages."""

import importlib.util
import os
import shutil

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if not (path and importlib.util.find_spec("playwright")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Playwright, and chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser):
    """Fails its test if anything is logged, thrown, or fetched from anywhere but a file."""
    page = browser.new_page(viewport={"width": 1100, "height": 700}, offline=True)
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda r: r.url.startswith("file:") or faults.append(r.url))
    yield page
    page.close()
    assert not faults


def loaded(page):
    page.locator("#message").wait_for(state="hidden")
    return page


def step(page):
    return int(page.locator("#scrub").input_value())

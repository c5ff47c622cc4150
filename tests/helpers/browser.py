"""Real headless Chromium, on file:// pages."""

import importlib.util
import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageColor

from drive.drawing.style import COLORS, DARK_COLORS

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def needs(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    needs(path and importlib.util.find_spec("playwright"), "Playwright, and chromium")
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


def pixels_of(png, color, dark=False):
    """Where a screenshot has this colour, as (x, y) rows."""
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int)
    wanted = ImageColor.getrgb((COLORS | DARK_COLORS if dark else COLORS)[color])
    return np.argwhere(np.abs(pixels - wanted).max(axis=-1) < 24)[:, ::-1]


def find(page, color, dark=False):
    """Where on the page the map has this colour."""
    box = page.locator("#map").bounding_box()
    return pixels_of(page.screenshot(clip=box), color, dark) + np.array([box["x"], box["y"]])


def readouts(page):
    names, values = (page.locator(f"figcaption {tag}").all_text_contents() for tag in ("span", "b"))
    return dict(zip(names, values, strict=True))

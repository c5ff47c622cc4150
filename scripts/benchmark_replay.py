"""Time scrubbing in a replay page: python scripts/benchmark_replay.py replay.html

Needs Playwright and `chromium` on PATH. The browser draws without a GPU.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Drags the slider from end to end, a stop for each frame of the display, and times those frames.
SCRUB = """async () => {
  const slider = document.getElementById("scrub");
  const times = [];
  for (let stop = 0; stop <= 200; stop++) {
    slider.value = Math.round((slider.max * stop) / 200);
    slider.dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
    times.push(performance.now());
  }
  return times;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    path = parser.parse_args().page.resolve()
    print(f"{path.stat().st_size / 1e6:.2f} MB")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-sync", "--no-first-run", *QUIET]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
        page.goto(path.as_uri())
        page.locator("#message").wait_for(state="hidden")
        for view, keys in (("following a car", ["c"]), ("whole scene", ["Escape", "0"])):
            for key in keys:
                page.keyboard.press(key)
            median, slow = np.percentile(np.diff(page.evaluate(SCRUB)), [50, 95])
            print(f"{view}: {median:.0f} ms a frame, 95th percentile {slow:.0f} ms")


if __name__ == "__main__":
    main()

"""Make the README's picture: `python docs/picture.py`. It needs the `test` extra, and Chromium on PATH."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import offbeat

DOCS = Path(__file__).parent
WIDTH = 1000
MARGIN = 24


def main() -> None:
    report = offbeat.scan(DOCS.parent / "examples" / "search_console.csv").to_html()
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": WIDTH, "height": 1200}, offline=True)
        page.set_content(report)
        page.wait_for_selector("#chart svg")
        last = page.locator("main tbody tr").last.bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + MARGIN}
        page.screenshot(path=DOCS / "report.png", clip=top)


if __name__ == "__main__":
    main()

import shutil

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def report(browser, tmp_path):
    """Opens a result's report. The test fails if the page logs an error or asks for anything."""
    faults, path = [], tmp_path / "report.html"

    def opened(result, **context):
        result.to_html(path)
        page = browser.new_page(offline=True, **context)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("#chart svg")
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert faults == []

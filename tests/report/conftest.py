import pytest


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report. The test fails on any error, warning or request."""
    context, problems = browser.new_context(offline=True), []

    def open_report(result, width=1280):
        result.save(tmp_path, replace=True)
        address, page = (tmp_path / "report.html").as_uri(), context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda request: request.url.startswith((address, "data:", "blob:")) or problems.append(request.url),
        )
        page.goto(address)
        page.wait_for_function(
            "() => { const count = document.querySelectorAll('.plot').length;"
            "if (document.getElementById('explorer-data') && !('ready' in document.body.dataset)) return false;"
            "return !count || (Bokeh.documents.length == count && Bokeh.documents.every(one => one.is_idle)) }"
        )
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return page

    yield open_report
    context.close()
    assert problems == []

from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

SHOWN = {
    "umbel.cluster(birds)": "3 clusters",
    "umbel.cluster(birds).profiles()": "All rows",
    "umbel.impute(birds)": "344 rows",
    "umbel.forecast('visitors.csv')": "next month",
    "umbel.outliers(birds)": "in 344 rows",
}


@pytest.mark.slow
def test_results_show_in_a_real_kernel(penguins_path, browser):
    cells = ["import pandas, umbel; birds = pandas.read_csv('penguins.csv')", *SHOWN, "umbel.cluster(birds).plot()"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    # Playwright's event loop is running in this thread.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(NotebookClient(notebook, resources={"metadata": {"path": penguins_path.parent}}).execute).result()
    pages = [next(one.data["text/html"] for one in cell.outputs if "data" in one) for cell in notebook.cells[1:-1]]
    assert "image/png" in notebook.cells[-1].outputs[-1].data
    assert [words for words, page in zip(SHOWN.values(), pages, strict=True) if words not in page] == []
    page = browser.new_context(offline=True).new_page()
    page.set_content(pages[-1])
    expect(page.frame_locator("iframe").locator("#scores canvas").first).to_be_visible(timeout=30_000)

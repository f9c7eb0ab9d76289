"""The reports in Firefox, and their downloads in LibreOffice and GDAL."""

import asyncio
import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import openpyxl
import pytest
from tornado.websocket import websocket_connect

import umbel
from tests.programs import require

EXAMPLES = Path(__file__).parents[2] / "examples"
STATES = EXAMPLES / "us_states.geojson"
# It looks up no host, so it can reach nothing but files.
PREFERENCES = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False}
AT_LEVEL_FOUR = """(async () => {
  const pause = () => new Promise(done => setTimeout(done, 50)), box = document.getElementById("k");
  while (box && !("ready" in document.body.dataset)) await pause();
  while (window.Bokeh && !Bokeh.documents.every(one => one.is_idle)) await pause();
  if (box) Object.assign(box, { value: 4 }).dispatchEvent(new Event("change"));
  document.querySelector("#rows tbody button")?.click();
  return JSON.stringify([document.querySelector("h1").innerText, document.querySelector("dialog")?.open]);
})()"""


def saved(page, button, path):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    return path


def test_libreoffice_opens_the_rows_and_runs_no_formula(opened, blobs, tmp_path):
    program = require(shutil.which("soffice"), "LibreOffice")
    frame = blobs[0].assign(remark=["=1+1", "Zürich; Kraków", "two\nlines"] * 200)
    result = umbel.cluster(frame, names={1: "=2+2"})
    files = [saved(opened(result), "#csv", tmp_path / "page.csv"), tmp_path / "book" / "clusters.xlsx"]
    result.save(tmp_path / "book", "xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    for file, options in zip(files, (["--infilter=CSV:44,34,76"], []), strict=True):
        command = [
            program,
            profile,
            "--headless",
            *options,
            "--convert-to",
            "xlsx",
            "--outdir",
            tmp_path / "read",
            file,
        ]
        subprocess.run(command, check=True, capture_output=True)
        header, *rows = openpyxl.load_workbook(tmp_path / "read" / f"{file.stem}.xlsx").worksheets[0].iter_rows()
        cells = {heading.value: [row[place] for row in rows] for place, heading in enumerate(header)}
        assert [cell.value for cell in cells["cluster"]] == result.labels.tolist()
        assert [cell.value for cell in cells["a"]] == pytest.approx(frame.a.tolist())
        assert [cell.value.lstrip("'") for cell in cells["remark"]] == frame.remark.tolist()
        assert {cell.data_type for name in ("remark", "cluster_name") for cell in cells[name]} == {"s"}


def test_gdal_opens_the_regions(opened, tmp_path):
    program, page = require(shutil.which("ogrinfo"), "GDAL"), opened(umbel.regions(STATES))
    page.fill("#k", "6")
    page.press("#k", "Enter")
    layer = subprocess.check_output(
        [program, "-al", "-geom=SUMMARY", saved(page, "#geojson", tmp_path / "six.geojson")], text=True
    )
    assert "WGS 84" in layer and len(re.findall(r"(?m)^  (?:MULTI)?POLYGON", layer)) == 50
    assert (
        list(map(int, re.findall(r"cluster \(Integer\) = (\d+)", layer))) == umbel.regions(STATES, k=6).labels.tolist()
    )


async def in_firefox(address, files):
    """Over WebDriver BiDi, since Playwright drives only a Firefox of its own. Gives the answers and the errors."""
    socket, numbers, errors, answers = await websocket_connect(f"{address}/session"), count(), [], []

    async def call(method, **params):
        await socket.write_message(json.dumps({"id": (number := next(numbers)), "method": method, "params": params}))
        while (message := json.loads(await socket.read_message())).get("id") != number:
            errors.extend([message["params"]["text"]] * (message["params"]["level"] == "error"))
        return message["result"]

    await call("session.new", capabilities={})
    await call("session.subscribe", events=["log.entryAdded"])
    tab = (await call("browsingContext.create", type="tab"))["context"]
    for file in files:
        await call("browsingContext.navigate", context=tab, url=file.as_uri(), wait="complete")
        answer = await call("script.evaluate", expression=AT_LEVEL_FOUR, target={"context": tab}, awaitPromise=True)
        answers.append(json.loads(answer["result"]["value"]))
    socket.close()
    return answers, errors


def test_firefox_loads_the_reports(penguins, penguin_clusters, tmp_path):
    program = require(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    explorers = [penguin_clusters, umbel.regions(STATES, k=3), umbel.texts(EXAMPLES / "feeds", embed="none")]
    others = [umbel.profile(penguins), umbel.regress(penguins, target="body_mass_g", method="linear")]
    files = [tmp_path / f"{place}.html" for place in range(5)]
    for file, result in zip(files, explorers + others, strict=True):
        file.write_text(result.report(), "utf-8")
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text(
        "".join(f'user_pref("{key}", {json.dumps(own)});\n' for key, own in PREFERENCES.items())
    )
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as firefox:
        try:
            address = next(found[0] for line in firefox.stderr if (found := re.search(r"ws://\S+", line)))
            # Another test's Playwright may have a loop running in this thread.
            with ThreadPoolExecutor(1) as thread:
                answers, errors = thread.submit(asyncio.run, asyncio.wait_for(in_firefox(address, files), 120)).result()
        finally:
            firefox.terminate()
    assert errors == []
    assert all(re.search(r"\b4 (clusters|contiguous)", heading) and is_open for heading, is_open in answers[:3])
    assert all(heading for heading, _ in answers[3:])

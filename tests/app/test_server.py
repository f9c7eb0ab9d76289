import socket
from urllib.parse import urlsplit

import httpx
import pytest

from umbel.app.validation import validate
from umbel.workflow.graph import Node, Workflow

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "a" * 22 + "==",
}


def test_only_its_own_page_is_answered(launch, folder):
    _, address = launch()
    bare = f"http://{urlsplit(address).netloc}/"
    with httpx.Client(trust_env=False) as client:
        assert (urlsplit(address).hostname, client.get(address).status_code) == ("127.0.0.1", 200)
        for path in (
            "",
            "canvas?file=a.toml",
            "canvas/ws",
            "static/js/bokeh.min.js",
            "output/x",
            "export/python?file=a.toml",
        ):
            refused = [client.get(start + path) for start in (bare, f"{bare}{'x' * 32}/", f"{bare}é/")]
            for header in ({"Host": "example.invalid"}, {"Origin": "http://example.invalid"}, {"Origin": "null"}):
                refused += [client.get(address + path, headers=header | more) for more in ({}, UPGRADE)]
            assert {one.status_code for one in refused} == {403}
            assert "from an earlier run" in refused[1].text
        assert (
            client.post(address, data={"example": "table"}, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
        )
    assert not list(folder.glob("*.toml"))


def test_paths_outside_the_folder_are_refused(launch, folder):
    (folder.parent / "other.toml").write_text('format = 1\n[nodes.hidden]\nstep = "read"\n')
    (folder / "link.csv").symlink_to(folder.parent / "secret.csv")
    _, address = launch()
    with httpx.Client(base_url=address, trust_env=False) as client:
        assert "link.csv" not in client.get("").text
        answers = [
            client.post("", data={"data": name})
            for name in ("../secret.csv", "link.csv", str(folder.parent / "secret.csv"))
        ]
        answers += [
            client.get("jobs?source=../secret.csv"),
            client.post("jobs?source=link.csv", data={"job": "profile"}),
        ]
        answers += [client.post("", data={action: "../other.toml", "to": "x"}) for action in ("rename", "delete")]
        answers += [client.post("", data={"workflow": "../other.toml"}), client.get("export/python?file=../other.toml")]
        assert all(one.status_code == 400 and "outside the project" in one.text for one in answers)
        assert client.get("output/%2e%2e/%2e%2e/%2e%2e/secret.csv").status_code == 403
        before = (folder / "penguins.csv").read_bytes()
        client.post("", files={"upload": ("../penguins.csv", b"a,b\n1,2\n")})
    assert ((folder / "penguins.csv").read_bytes(), (folder / "penguins-2.csv").read_text()) == (before, "a,b\n1,2\n")


@pytest.mark.parametrize("place", ["../secret.csv", "link.csv", "linked", "sqlite:///../secret.csv", "-"])
def test_no_node_reads_or_writes_outside(project, folder, place):
    (folder / "linked").mkdir()
    (folder.parent / "model").mkdir(exist_ok=True)
    for link in ("link.csv", "linked/a.txt"):
        (folder / link).symlink_to(folder.parent / "secret.csv")
    nodes = {
        "in": Node("read", {}, {"source": place}),
        "out": Node("write", {}, {"source": "penguins.csv", "out": "../x.csv"}),
        "model": Node("texts", {}, {"source": "penguins.csv", "embed": "../model"}),
    }
    found = validate(project, Workflow(nodes, folder / "flow.toml"))
    assert all("outside" in found.problems_of(name)[0].message for name in nodes)
    assert not found.runnable(list(nodes)).tasks
    assert "classified" not in repr(found.checked.outlines)


def test_checking_asks_no_server(project, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        place = f"127.0.0.1:{listener.getsockname()[1]}"
        nodes = {
            "table": Node("read", {}, {"source": f"postgresql://me@{place}/db?connect_timeout=2"}),
            "feed": Node("texts", {}, {"source": [f"http://{place}/feed.xml"]}),
        }
        assert not validate(project, Workflow(nodes, folder / "flow.toml")).checked.problems
        with pytest.raises(BlockingIOError):
            listener.accept()

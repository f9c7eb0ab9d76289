"""A workflow tells each node's own notes, and lets a side file skip its bad lines."""

import umbel


def test_two_files_with_the_same_note_are_both_told(tmp_path, capsys):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"Monthly figures\n\nid,{name}\n1,2\n2,3\n3,5\n")
    (flow := tmp_path / "flow.toml").write_text("""format = 1
        [nodes]
        a = { step = "read", options = { source = "a.csv" } }
        b = { step = "read", options = { source = "b.csv" } }
    """)
    umbel.run(flow)
    assert capsys.readouterr().err.count("above the table") == 2


def test_a_side_file_may_skip_its_bad_lines(tmp_path):
    (tmp_path / "a.csv").write_text("item,n\n" + "".join(f"item {n},{n}\n" for n in range(9)))
    (tmp_path / "h.csv").write_text("item,kind\nx,y,z\n" + "".join(f"item {n},goods\n" for n in range(9)))
    (flow := tmp_path / "flow.toml").write_text("""format = 1
        [nodes.a]
        step = "read"
        options = { source = "a.csv" }
        [nodes.kinds]
        step = "generalise"
        inputs = { source = "a" }
        options = { column = "item", hierarchy = "h.csv", skip_bad_lines = true }
    """)
    assert "goods" in umbel.run(flow)["kinds"].to_pandas().to_numpy()

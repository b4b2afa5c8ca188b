"""The arithmetic behind the published figures."""

from benchmarks import report


def row(name, in_mean=True, failures=(), **seconds):
    return {"case": name, "threads": 1, "in_mean": in_mean, "seconds": seconds, "failures": dict(failures)}


def test_the_mean_is_geometric_and_over_the_fastest_peer():
    rows = [
        row("a", sampan=1.0, paddle=9.0, openvino=8.0),
        row("b", sampan=2.0, paddle=1.0, openvino=5.0),
        row("aside", in_mean=False, sampan=1.0, paddle=100.0),
    ]
    assert report.mean_speedup(rows) == "2.00×"


def test_a_case_that_sampan_fails_is_owned_up_to():
    rows = [row("a", sampan=0.001, paddle=0.003), row("b", failures={"sampan": "crashes: log"}, paddle=0.25)]
    versions = {"sampan": "1", "paddle": "3"}
    results = {"suite": "speed", "command": "c", "machine": "m", "versions": versions, "rows": rows}
    lines = report.markdown(results).splitlines()
    assert "| a | 1.00 | 3.00 | 3.00× |" in lines
    assert "| b | – | 250 | – |" in lines
    assert "| **Geometric mean** |  |  | **3.00× (1 of 2 cases)** |" in lines
    assert "- Sampan on b: crashes" in lines


def test_filling_a_page_touches_only_its_own_region(tmp_path):
    page, template = tmp_path / "page.md", "a\n<!-- bench:speed -->\n{}\n<!-- /bench:speed -->\nb\n"
    page.write_text(template.format("old"))
    assert report.fill(page, "speed", r"new \1")
    assert not report.fill(page, "memory", "other")
    assert page.read_text() == template.format(r"new \1")

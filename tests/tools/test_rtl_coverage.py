"""The coverage report merges simulations, and fails a block that is weak or was never built."""

from rtl_coverage import block_files, covered_lines, report


def counts(path, *points):
    """Return a file as Verilator writes it. A point is a line, a column, its lines and a count."""
    return "".join(
        f"C '\x01f\x02{path}\x01l\x02{line}\x01n\x02{column}\x01o\x02if\x01S\x02{span}' {count}\n"
        for line, column, span, count in points
    )


def test_a_line_is_covered_once_each_of_its_statements_has_run_somewhere(tmp_path):
    source, runs = tmp_path / "a.sv", [tmp_path / "1.dat", tmp_path / "2.dat"]
    runs[0].write_text(counts(source, (1, 1, "1-2,5", 0), (3, 1, "3", 7), (3, 9, "3-4", 0)))
    runs[1].write_text(counts(source, (1, 1, "1-2,5", 1)))
    assert covered_lines(runs) == {source: {1: True, 2: True, 3: False, 4: False, 5: True}}


def test_each_block_needs_nine_lines_in_ten_and_all_its_modules(tmp_path, capsys):
    good, weak, unbuilt = paths = [tmp_path / name / f"{name}.sv" for name in "abc"]
    for path in paths:
        path.parent.mkdir()
        path.write_text("  always_ff @(posedge clk_i) q <= d;\n")
    lines = {good: {n: n > 0 for n in range(10)}, weak: {n: n > 0 for n in range(9)}}
    problems = report(lines, block_files(tmp_path))
    assert problems == ["b is under 90%", f"no simulation has {unbuilt.name}"]
    assert "| `a` | 10 | 90.0% |" in capsys.readouterr().out

from cytoprop.output.terminal import print_table

HEADER = ["Population", "Events", "% of all", "% of parent", "95% interval"]
FIGURES = ["1,234,567", "12.345", "67.89", "66.00 to 69.00"]


def printed(capsys, monkeypatch, names):
    monkeypatch.setenv("COLUMNS", "80")
    print_table("tube", HEADER, [[name, *FIGURES] for name in names])
    return capsys.readouterr().out.splitlines()


def test_headings_stand_on_one_line_where_they_fit(capsys, monkeypatch):
    assert all(heading in printed(capsys, monkeypatch, ["T cells"])[1] for heading in HEADER)


def test_a_long_name_wraps_under_its_indent_and_the_figures_stay_whole(capsys, monkeypatch):
    name = "Q2: CD45RA+ , CCR7+ naive-like cells of the second review " + "x" * 50
    lines = printed(capsys, monkeypatch, [" " * 6 + name])
    first, *rest = filter(str.strip, lines[[line[:1] for line in lines].index("─") + 1 :])
    assert max(map(len, lines)) <= 80
    assert all(figure in first for figure in FIGURES)
    assert rest and {len(line) - len(line.lstrip()) for line in (first, *rest)} == {6}
    assert "".join(lines).count("x") == 50

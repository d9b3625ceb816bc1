import json
import math

import pytest

from tailwise import check, cli

FIGURES = {
    "coverage_90": 0.9,
    "mape": None,
    "rmse": math.inf,
    "beats_baseline": True,
    "segments": {"extreme": {"bias": -0.2}},
    "groups": {"north": {"bias": 0.01}, "St. Ives": {"bias": 0.3}},
}


@pytest.fixture
def run_check(tmp_path, capsys):
    (tmp_path / "metrics.json").write_text(json.dumps(FIGURES))

    def run(text, folder=tmp_path):
        (tmp_path / "accept.toml").write_text(text)
        status = cli.run(["check", str(folder), "--accept", str(tmp_path / "accept.toml")])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("line", "status", "printed"),
    [
        ("coverage_90 = { min = 0.87, max = 0.93 }", 0, "0.9 0.87 to 0.93"),
        ("coverage_90 = { min = 0.9, max = 0.9 }", 0, "all hold"),
        ("coverage_90 = { max = 0.89 }", 1, "FAIL coverage_90 0.9 at most 0.89"),
        ("beats_baseline = { min = 1 }", 0, "ok beats_baseline"),
        ("mape = { max = 1 }", 1, "not finite"),
        ("rmse = { min = 0 }", 1, "not finite"),
        ("segments.extreme.bias = { min = -0.1 }", 1, "FAIL segments.extreme.bias"),
        ('groups."St. Ives".bias = { max = 0.5 }', 0, "1 figure checked"),
        ('"groups.*.bias" = { max = 0.1 }', 1, "2 figures checked: 1 failed"),
        ("coverage90 = { min = 0.87 }", 2, "Did you mean 'coverage_90'?"),
        ("groups.nort.bias = { min = 0 }", 2, "Did you mean 'groups.north.bias'?"),
        ("coverage_90 = 0.9", 2, "needs a min, a max or both"),
        ("coverage_90 = {}", 2, "needs a min, a max or both"),
        ("coverage_90 = { minimum = 0.9 }", 2, "not 'minimum'"),
        ('coverage_90 = { min = "90%" }', 2, "must be a number"),
        ("coverage_90 = { min = nan }", 2, "must be a number"),
        ("coverage_90 = { min = 0.9, max = 0.8 }", 2, "Swap them"),
        ("coverage_90 = {", 2, "not valid TOML"),
        ("", 2, "holds no range"),
    ],
)
def test_the_status_says_whether_the_ranges_hold(run_check, line, status, printed):
    found, output = run_check(f"[accept]\n{line}\n")
    assert found == status
    assert printed in " ".join(output.split())


def test_a_file_without_the_table_or_a_folder_without_a_run_is_bad_input(run_check, tmp_path):
    assert run_check("mape = { max = 1 }")[0] == 2
    status, output = run_check("[accept]\nmape = { max = 1 }", tmp_path / "absent")
    assert status == 2
    assert "Name the --out folder" in output


def test_rounding_never_shows_a_failed_figure_inside_its_range():
    result = check({"bias": 0.1000001}, {"bias": {"max": 0.1}})
    assert not result
    assert "0.1000001" in str(result)

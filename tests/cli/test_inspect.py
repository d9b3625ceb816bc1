import os
import shlex
import subprocess
import sys

import pytest

from tailwise.cli import run


@pytest.fixture
def inspect(tmp_path, capsys):
    def shown(text, *flags):
        (tmp_path / "file.csv").write_bytes(text.encode("cp1252"))
        assert run(["inspect", str(tmp_path / "file.csv"), *flags]) == 0
        return capsys.readouterr().out

    return shown


def suggested(shown, about):
    (line,) = [line for line in shown.splitlines() if about in line]
    return shlex.split(line.rpartition("pass ")[2])


def test_it_shows_the_dialect_the_types_and_each_skipped_row(inspect):
    shown = inspect(
        "Ventes\nville;jour;prix\nNîmes;31/01/2024;1,5\n\n\nLyon;01/02/2024;2\nFin: x\n"
    )
    assert "Text in cp1252, split at semicolons, header in row 2\n2 rows and 3 columns" in shown
    assert "date, day first" in shown
    assert "number, decimal comma" in shown
    assert "1: title: Ventes\n  4-5: empty\n  7: footer: Fin: x" in shown


def test_it_lists_every_problem_where_other_commands_stop(inspect):
    shown = inspect("a,b,day\n1,2,01/02/2024\n2,x,02/02/2024\n3,4,03/02/2024\nsoon,5,04/02/2024\n")
    assert all(part in shown for part in ("--missing soon", "--missing x", "--date-order day"))


ROWS = "".join(f"{i},{i % 7 - 3},{20 + i * i},{98000 + i % 3}\n" for i in range(1, 25))
SUSPECT = f"row id,change,price,zip\n{ROWS}25,-1,-999,98000\n26,-1,-999,98001\n"


@pytest.mark.parametrize(
    ("about", "flags"),
    [("-999 looks like", ["--missing", "-999"]), ("'row id' looks like", ["--drop", "row id"])],
)
def test_each_suggested_flag_deals_with_its_finding(inspect, about, flags):
    assert suggested(inspect(SUSPECT), about) == flags
    assert about not in inspect(SUSPECT, *flags)


def test_real_negative_values_are_no_code_and_a_postcode_is(inspect):
    shown = inspect(SUSPECT)
    assert shown.count("code for missing") == 1
    assert "--categorical zip" in shown


def test_a_code_that_is_a_real_value_elsewhere_is_declared_for_its_column(inspect):
    text = "change,age\n-2,30\n-1,-1\n0,41\n1,-1\n"
    assert suggested(inspect(text), "-1 looks like") == ["--missing", "age=-1"]


def test_a_total_under_another_name_is_pointed_out(inspect):
    text = "place,homes,sales\nWales,61,600\nnorth,10,150\nsouth,21,200\neast,30,250\n"
    flags = suggested(inspect(text), "Row 2 holds the sum")
    assert flags == ["--skip", "place=Wales"]
    assert "3 rows" in inspect(text, *flags)


def test_bad_input_exits_with_2_and_no_traceback(tmp_path, capsys):
    assert run(["inspect", str(tmp_path / "absent.csv")]) == 2
    assert capsys.readouterr().err.startswith("Error: There is no file")


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from tailwise.cli import run; run(['--help']);"
        "sys.exit(bool({'torch', 'sklearn', 'polars', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_a_terminal_without_accents_gets_escapes(tmp_path):
    (tmp_path / "a.csv").write_text("Größe,n\nx,1\n", encoding="utf-8")
    command = [sys.executable, "-c", "from tailwise.cli import main; main()", "inspect", "a.csv"]
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"Gr\xf6\xdfe" in subprocess.check_output(command, cwd=tmp_path, env=plain)

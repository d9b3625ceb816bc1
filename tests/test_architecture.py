import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import tailwise

PACKAGE = Path(tailwise.__file__).parent
# format1 is last, so that nothing imports it. The loader asks for it by name.
ORDER = """
    errors arrays notes limits checks extras atomic parallel forking runners registry storage
    distribution losses scores verdicts values preprocessing data datasets engine recipes
    regression forecasting evaluation experiments cli format1
""".split()  # noqa: SIM905


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_package_imports_only_from_those_before_it():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        ours = {
            name.split(".")[1] for name in imported_modules(path) if name.startswith("tailwise.")
        }
        assert ours <= set(ORDER[: ORDER.index(own) + 1]), path


@pytest.mark.parametrize(
    ("program", "absent"),
    [
        ("from tailwise.cli import run; run(['--help'])", ["numpy", "polars", "sklearn", "torch"]),
        ("import tailwise.distribution, tailwise.scores", ["sklearn", "torch", "xgboost"]),
        ("import tailwise.data.reading", ["bs4", "fastexcel"]),
        ("import tailwise.losses", ["polars", "scipy", "sklearn", "xgboost"]),
    ],
)
def test_light_parts_import_nothing_heavy(program, absent):
    check = f"{program}; import sys; sys.exit(str(set({absent}) & set(sys.modules) or '') or 0)"
    result = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py"))
    names = Counter(n.name for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []

"""Models saved by each release give the answers that were recorded when they were saved."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from recorded import SAVED, SIMULATED, SIMULATED_LEVELS, answers

from tailwise import TailRegressor, check, load
from tailwise.storage import codec, tags

# Four standard errors of the difference between two shares, each of 8,192 draws.
RANK_ERROR = 4 * np.sqrt(2 * 0.25 / 8192)


def recorded_models():
    for answer in sorted(SAVED.glob("format*/answers/*.npz")):
        folder, name = answer.parents[1], answer.stem
        path = folder / name if (folder / name).is_dir() else folder / f"{name}.tailwise"
        marks = [pytest.mark.slow] if "pretrained" in name else []  # Transformers imports slowly.
        yield pytest.param(path, answer, id=f"{folder.name}-{name}", marks=marks)


@pytest.mark.parametrize(("path", "answer"), list(recorded_models()))
def test_a_saved_model_gives_every_recorded_answer(path, answer, monkeypatch, tmp_path):
    monkeypatch.chdir(SAVED)  # One names a pretrained model by a relative path.
    load(path).save(tmp_path / "again.tailwise")
    around = np.r_[np.subtract(SIMULATED_LEVELS, RANK_ERROR), np.add(SIMULATED_LEVELS, RANK_ERROR)]
    found = answers(answer.stem, load(tmp_path / "again.tailwise"), around)
    with np.load(answer) as recorded:
        assert set(found) == set(recorded)
        for question, expected in recorded.items():
            tiny = 1e-6 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
            if question == SIMULATED + "chances":
                assert_allclose(found[question], expected, atol=RANK_ERROR, err_msg=question)
            elif question.startswith(SIMULATED):
                low, high = np.hsplit(found[question], 2)
                assert ((low - tiny <= expected) & (expected <= high + tiny)).all(), question
            else:
                assert_allclose(found[question], expected, 1e-4, tiny, err_msg=question)


@pytest.mark.parametrize("file", sorted(SAVED.glob("*.tailwise")), ids=lambda file: file.stem)
def test_models_saved_with_the_first_release_predict_as_they_did(file):
    model = load(file)
    if isinstance(model, TailRegressor):
        predicted = model.predict_distribution(pl.read_csv(SAVED / "rows.csv"))
    else:
        predicted = model.predict().distribution
    expected = json.loads((SAVED / "answers.json").read_text("utf-8"))[file.stem]
    assert_allclose(predicted.quantile([0.5, 0.99]), expected, rtol=1e-4)


@pytest.mark.parametrize(
    "run", sorted(SAVED.glob("format*/*/metrics.json")), ids=lambda p: p.parent.name
)
def test_a_saved_run_is_checked_by_its_own_figures(run, tmp_path):
    held = json.loads(run.read_text("utf-8"))["coverage_90"]
    for least, passes in ((held - 0.01, True), (held + 0.01, False)):
        (tmp_path / "accept.toml").write_text(f"[accept]\ncoverage_90 = {{ min = {least} }}\n")
        assert check(run.parent, tmp_path / "accept.toml").passed is passes


def test_every_tag_is_held_to_the_answers_of_some_saved_model(monkeypatch):
    written, tag_of = set(), codec.tag_of
    monkeypatch.setattr(codec, "tag_of", lambda value: written.add(tag := tag_of(value)) or tag)
    for path in SAVED.rglob("*.tailwise"):
        codec.encode(load(path), {})
    # A loss is kept as the argument that it was, and no answer reads it.
    assert {tag for tag in tags.all_tags() - written if not tag.startswith("loss/")} == set()


@pytest.mark.parametrize("name", ["table-constant", "panel-lstm"])
def test_a_new_process_finds_the_tags_of_models_that_no_estimator_imports(name):
    program = f"import tailwise; tailwise.load({str(SAVED / 'format2' / name)!r} + '.tailwise')"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

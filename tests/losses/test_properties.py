"""The one suite that every loss runs through."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from loss_oracles import CASES
from mpmath import mp, mpf
from sklearn.base import clone
from torch.testing import assert_close

from tailwise import DataError, losses

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
# Roundings that a formula may gather. Log-cosh's plain formula takes the most.
ULPS = 40
every_loss = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture(autouse=True)
def wide_arithmetic():
    with mp.workprec(200):
        yield


def numbers(dtype):
    """Finite values: ordinary ones, ones of any size, and the type's own ends."""
    info = torch.finfo(dtype)
    ends = [0.0, 1.0, info.max, info.max / 3, info.max**0.5, info.tiny, info.tiny * info.eps]
    sizes = st.floats(0, 50) | st.floats(0, info.max) | st.sampled_from(ends)
    return st.builds(lambda size, sign: size * sign, sizes, st.sampled_from([1, -1]))


@st.composite
def batches(draw, n_outputs):
    dtype = draw(st.sampled_from(DTYPES))
    n = draw(st.integers(1, 3))
    t = draw(st.lists(numbers(dtype), min_size=n, max_size=n))
    p = [draw(st.just(y) | numbers(dtype)) for y in t for _ in range(n_outputs)]
    weights = st.lists(st.sampled_from([0, 1e-3, 1, 7]), min_size=n, max_size=n).filter(any)
    w = draw(st.none() | weights.map(torch.tensor))
    return torch.tensor(p, dtype=dtype).view(n, n_outputs), torch.tensor(t, dtype=dtype), w


def ordinary_batch(case, n=6, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    p = 3 * torch.randn(n, case.n_outputs, generator=generator, dtype=dtype)
    return p.requires_grad_(), 3 * torch.randn(n, generator=generator, dtype=dtype)


def exact(tensor):
    return [mpf(value) for value in tensor.detach().flatten().tolist()]


def value_and_slopes(function, p, i, step):
    """Return a function of ``p``, and its two derivatives in ``p[i]`` by central differences."""
    low, mid, high = (function([*p[:i], p[i] + k * step, *p[i + 1 :]]) for k in (-1, 0, 1))
    return mid, (high - low) / (2 * step), (high - 2 * mid + low) / step**2


def check_against_the_formula(case, p, t, w):
    work = torch.finfo(torch.promote_types(p.dtype, torch.float32))
    narrow = torch.finfo(p.dtype)
    p = p.clone().requires_grad_()
    loss = case.make()(p, t, weight=w)
    assert loss.dtype == getattr(torch, work.dtype)
    (gradient,) = torch.autograd.grad(loss, p, create_graph=True)
    curvature = torch.zeros_like(p)
    if gradient.requires_grad:
        (curvature,) = torch.autograd.grad(gradient[0, 0], p, materialize_grads=True)

    # The span from the square of the largest number to the square of a step below the smallest.
    n_bits = 7000 if work.bits == 64 else 1200
    with mp.workprec(n_bits):
        ps, ts, ws = exact(p), exact(t), exact(torch.ones(len(t)) if w is None else w)

        def mean_loss(values):
            return mp.fdot(case.formula(values, ts, ws), ws) / sum(ws)

        step = mpf(work.tiny) * work.eps / 2**40
        truths = value_and_slopes(mean_loss, ps, 0, step)
        if truths[0] > work.max * (1 - ULPS * work.eps):
            return
        # Where terms cancel, an answer can be no better than its inputs' rounding allows.
        size = max(map(abs, [*ps, *ts, 64])) if case.cancels else 0
        if mpf(size) ** 2 > work.max and truths[0] != 0:
            assert not loss.isnan()
            return
        slack = [size * (truths[0] ** 0.5 + size * work.eps), size, max(size**2, 1)]
        found = [loss, gradient[0, 0], curvature[0, 0]]
        n_checked = 1 if ps[0] - ts[0] in case.kinks else 3
        for order, info in enumerate([work, narrow, narrow][:n_checked]):
            if abs(truths[order]) < info.max / 2:
                error = abs(found[order].item() - truths[order])
                rounding = ULPS * work.eps * (abs(truths[order]) + slack[order])
                assert error <= rounding + info.eps * abs(truths[order]) + info.tiny, order
        if n_checked == 1:
            assert abs(gradient[0, 0].item()) <= max(*case.kinks, 1)


def run_property(case, n_examples):
    @settings(max_examples=n_examples, derandomize=True, deadline=None, database=None)
    @given(batches(case.n_outputs))
    def run(batch):
        check_against_the_formula(case, *batch)

    run()


@every_loss
def test_value_and_two_derivatives_match_the_formula(case):
    run_property(case, 30)


@pytest.mark.slow
@every_loss
def test_value_and_two_derivatives_match_the_formula_on_many_batches(case):
    run_property(case, 600)


@every_loss
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("value", [0.0, 3.0])
def test_derivatives_are_right_at_zero_error(case, dtype, value):
    p = torch.full((2, case.n_outputs), value, dtype=dtype)
    check_against_the_formula(case, p, p[:, 0], None)


@every_loss
@pytest.mark.parametrize("size", [3e38, 3e19, 1e-4])
def test_the_mean_is_right_where_one_row_or_the_sum_would_overflow(case, size):
    t = torch.tensor([-size, -size] + [0.0] * 30)
    check_against_the_formula(case, -t[:, None].repeat(1, case.n_outputs), t, None)


@every_loss
def test_reductions_and_weights_agree_with_the_rows(case):
    (p, t), w = ordinary_batch(case), torch.tensor([1.0, 0, 2, 5, 1, 0.5])
    rows = torch.tensor([float(v) for v in case.formula(exact(p), exact(t), exact(w))])
    assert_close(case.make(reduction="none")(p, t, weight=w), w * rows)
    assert_close(case.make(reduction="sum")(p, t, weight=w[:, None]), w @ rows)
    assert_close(case.make()(p, t, weight=w.numpy()), w @ rows / w.sum())
    assert_close(case.make(reduction="sum")(p, t) / 6, case.make()(p, t))


@every_loss
def test_a_batch_without_rows_or_weight_costs_nothing(case):
    p, t = ordinary_batch(case)
    for loss in case.make()(p[:0], t[:0]), case.make()(p, t, weight=torch.zeros(6)):
        assert loss == 0
        assert not torch.autograd.grad(loss, p)[0].any()


@every_loss
def test_a_missing_prediction_shows(case):
    p, t = ordinary_batch(case)
    assert case.make()(p.index_fill(0, torch.tensor([2]), torch.nan), t).isnan()


@every_loss
def test_a_column_and_a_vector_are_aligned(case):
    p, t = ordinary_batch(case, n=100)
    loss = case.make(reduction="none")
    expected = loss(p, t[:, None]).flatten()
    assert expected.shape == (100,)
    assert_close(loss(p, t), expected)
    assert_close(loss(p.squeeze(1), t[:, None]).flatten(), expected)


@every_loss
@pytest.mark.parametrize("shape", [(), (1,), (5,), (1, 6), (6, 2), (6, 1, 1)])
def test_any_other_shape_is_refused(case, shape):
    p, t = ordinary_batch(case)
    with pytest.raises(DataError, match="shape"):
        case.make()(p, torch.zeros(shape))
    with pytest.raises(DataError, match="weight has shape"):
        case.make()(p, t, weight=torch.ones(shape))


@every_loss
@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf])
def test_a_bad_weight_is_refused(case, bad):
    with pytest.raises(DataError, match="finite and not negative"):
        case.make()(*ordinary_batch(case), weight=[1, 1, 1, 1, 1, bad])


@every_loss
def test_numpy_pairs_give_one_value_each(case):
    p, t = (x.detach().numpy() for x in ordinary_batch(case, dtype=torch.float64))
    if case.reads_batch:
        with pytest.raises(DataError, match="whole batch"):
            case.make()(p, t)
        return
    expected = case.formula(list(map(mpf, p.flat)), list(map(mpf, t)), None)
    t.flags.writeable = False
    np.testing.assert_allclose(case.make()(p, t), np.array(expected, dtype=float), rtol=1e-12)


@every_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_and_a_halved_module_change_nothing(case, dtype):
    p, t = ordinary_batch(case)
    p = p.to(dtype)
    with torch.autocast("cpu", dtype):
        found = case.make().to(dtype)(p, t)
    assert_close(found, case.make()(p.float(), t), rtol=1e-6, atol=0)  # Half precision has 1e-3.


@every_loss
@pytest.mark.parametrize(
    "device",
    ["meta", pytest.param("cuda", marks=pytest.mark.skipif("not torch.cuda.is_available()"))],
)
def test_the_loss_stays_on_its_inputs_device(case, device):
    p, t = ordinary_batch(case)
    found = case.make()(p.to(device), t.to(device), weight=torch.ones(6))
    assert found.device.type == device
    if not found.is_meta:
        assert_close(found.cpu(), case.make()(p, t))


@every_loss
def test_per_sample_gradients_can_be_mapped(case):
    p, t = ordinary_batch(case)
    loss = case.make()
    found = torch.func.vmap(torch.func.grad(loss))(p.view(2, 3, -1), t.view(2, 3))
    assert_close(found[1], torch.autograd.grad(loss(p[3:], t[3:]), p)[0][3:])


@every_loss
@pytest.mark.filterwarnings("ignore:.*torch.jit.script_method.*:DeprecationWarning")
@pytest.mark.parametrize("backend", ["eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiles_to_one_graph_with_the_same_answers(case, backend):
    torch.compiler.reset()
    compiled = torch.compile(case.make(), fullgraph=True, backend=backend)
    p, t = ordinary_batch(case)
    for scale in 1, 1e-4, 1e4:
        pair = (p * scale).detach().requires_grad_(), t * scale
        found, expected = compiled(*pair), case.make()(*pair)
        assert_close(found, expected, rtol=1e-5, atol=0)
        assert_close(*(torch.autograd.grad(v, pair[0])[0] for v in (found, expected)))


@every_loss
def test_a_copy_and_a_rebuilt_loss_are_the_same_loss(case):
    loss, batch = case.make(), ordinary_batch(case)
    assert clone(loss)(*batch) == type(loss)(**loss.get_params())(*batch) == loss(*batch)
    assert clone(loss).set_params(reduction="none")(*batch).shape == (6,)


def test_the_suite_holds_every_loss():
    tested = {type(case.make()).__name__ for case in CASES.values()}
    assert tested == set(losses.__all__) - {"Loss"}


@pytest.mark.parametrize("kind", [losses.HuberLoss, losses.LogCoshLoss])
def test_a_closed_form_slope_is_the_gradient_over_delta(kind):
    loss, prediction, target = kind(delta=2.0), np.linspace(-9, 9, 19), np.full(19, 0.5)
    by_autograd = losses.Loss.slope(loss, prediction, target)
    np.testing.assert_allclose(2.0 * loss.slope(prediction, target), by_autograd, rtol=1e-9)

"""Real Ray, in a network namespace that has nothing but loopback."""

import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from isolation import isolated
from plans import make_houses, read_results, stored, write_plan
from tracked import read_wandb

from tailwise import TailRegressor, cli
from tailwise.experiments import experiment

TAILWISE = [sys.executable, "-c", "from tailwise.cli import main; main()"]
N_TRIALS = 16
SEEDS = f"[grid]\nmodel = ['xgboost']\nrandom_state = {[*range(N_TRIALS)]}"


@contextmanager
def head_and_two_workers():
    """Yield the head's address and the worker nodes.

    The head comes from ``ray.init``. Any other kind tells Ray's makers that its reports are off.
    """
    ray = pytest.importorskip("ray")
    small = {"object_store_memory": 100 * 2**20, "include_dashboard": False}
    address = ray.init("local", num_cpus=0, **small).address_info["gcs_address"]
    ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": None}
    options = {"gcs_address": address, "num_cpus": 1, "include_log_monitor": False} | small | ports
    params = ray._private.parameter.RayParams
    nodes = [ray._private.node.Node(params(**options), head=False) for _ in range(2)]
    try:
        while ray.cluster_resources().get("CPU") != 2:
            time.sleep(0.1)
        yield address, nodes
    finally:
        for node in nodes:
            node.kill_all_processes(check_alive=False)
        ray.shutdown()


def scores_by_seed(table):
    return dict(table.select("random_state", "crps").rows())


# Ray leaves its log files open.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore:::ray")
@isolated
def test_every_trial_is_recorded_once_when_a_worker_node_dies(tmp_path):
    plan, hidden = write_plan(tmp_path, SEEDS), tmp_path / "hidden"
    hidden.mkdir()
    # The plan, the data and the results lie on a disk that only the command can see.
    script = (
        "mount -t tmpfs none hidden && cp plan.toml houses.csv hidden && "
        '"$@" experiment hidden/plan.toml --ray {} && cp -r hidden/out out'
    )
    with head_and_two_workers() as (address, nodes):
        command = ["unshare", "--mount", "sh", "-c", script.format(address), "sh", *TAILWISE]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
            said = ""
            while said.count("random_state=") < 3:
                said += next(run.stderr)
            assert not any(hidden.iterdir())
            while "CPU" in sys.modules["ray"].available_resources():  # Until both nodes are busy.
                assert run.poll() is None
            nodes[0].kill_all_processes(check_alive=False, allow_graceful=False)
            said += run.stderr.read()
    assert run.returncode == 0, said
    assert sorted(map(int, re.findall(r"random_state=(\d+): CRPS", said))) == [*range(N_TRIALS)]
    assert len(stored(tmp_path)) == len(read_results(tmp_path)) == N_TRIALS
    local = experiment(plan, out=tmp_path / "local", n_jobs=1).table
    assert scores_by_seed(read_results(tmp_path)) == pytest.approx(scores_by_seed(local))


@isolated
def test_a_private_ray_and_wandb_address_nothing_but_loopback(tmp_path):
    pytest.importorskip("ray")
    pytest.importorskip("wandb")
    if not shutil.which("strace"):
        pytest.skip("watching the addresses needs strace")
    plan = write_plan(tmp_path, "[grid]\nmodel = ['mlp', 'oak']")
    watch = [
        "strace",
        "-fqq",
        "--seccomp-bpf",
        "-o",
        tmp_path / "calls",
        "-e",
        "trace=bind,connect,sendto,sendmsg",
    ]
    flags = ["--ray", "local", "--n-jobs", "1", "--track", "wandb"]
    subprocess.run([*watch, *TAILWISE, "experiment", plan, *flags], check=True)
    calls = (tmp_path / "calls").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    table = read_results(tmp_path)
    assert table["standing"].to_list() == ["best", "failed"]
    (run,) = read_wandb(tmp_path / "out").values()
    assert run["config"]["model"] == "mlp"
    assert run["summary"]["scores/crps"] == table["crps"][0]
    assert (
        sum(key.endswith("grad_norm") for row in run["history"] for key in row)
        == table["epochs"][0]
    )
    assert not (Path.home() / ".ray").exists()


@isolated
def test_an_address_without_a_head_is_refused(tmp_path, capsys):
    pytest.importorskip("ray")
    plan = write_plan(tmp_path, SEEDS)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{deaf.getsockname()[1]}", "locale"):
            assert cli.run(["experiment", str(plan), "--ray", address]) == 2
            assert f"Could not join Ray at {address!r}" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@isolated
def test_ray_predicts_a_folder_as_local_cores_do(tmp_path):
    pytest.importorskip("ray")
    houses = make_houses()
    TailRegressor(model="glm").fit(houses.drop("price"), houses["price"]).save(tmp_path / "model")
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(houses.iter_slices(100)):
        part.write_parquet(tmp_path / f"parts/{number}.parquet")
    words = ["predict", str(tmp_path / "model"), str(tmp_path / "parts"), "--n-jobs", "1", "--out"]
    subprocess.run([*TAILWISE, *words, tmp_path / "ray", "--ray", "local"], check=True)
    assert cli.run([*words, str(tmp_path / "local")]) == 0
    on_ray, local = (pl.read_parquet(tmp_path / name / "*.parquet") for name in ("ray", "local"))
    assert len(on_ray) == 300
    assert on_ray.equals(local)

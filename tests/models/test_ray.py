"""A real Ray cluster, on loopback."""

import ipaddress
import random
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
import yaml
from huggingface_hub import snapshot_download

import masresearch as mr
from masresearch.models import Choose, Generate, Model, Reply
from masresearch.models._ray import Workers
from masresearch.models._session import Session, using

pytestmark = pytest.mark.slow


def stored(folder):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{folder}/cache/calls.sqlite?mode=ro", uri=True)) as cache,
    ):
        return cache.execute("SELECT count(*) FROM calls").fetchone()[0]
    return 0


def test_ray_gives_the_serial_table_also_when_a_worker_is_killed(tmp_path):
    folder = snapshot_download("google/flan-t5-small", allow_patterns=["*.json", "*.safetensors", "*.model"])
    rows = "".join(f"What is {i} + 1?,{i}|{i + 1}|{i + 2},{i + 1}\n" for i in range(12))
    (tmp_path / "sums.csv").write_text(f"question,options,answer\n{rows}")
    study = {"teams": {"t": {"strong": folder, "digest": True, "reasons": False}}, "tasks": {"file": "sums.csv"}}
    study |= {"topologies": "merg", "protocols": ["sac", "debate"], "rounds": 2}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    serial = mr.run_study(tmp_path / "study.yaml", tmp_path / "serial")

    program = [Path(sys.executable).with_name("masresearch"), "run", tmp_path / "study.yaml", "--out", tmp_path / "ray"]
    with subprocess.Popen([*program, "--ray", "local", "--workers", "1"], stdout=subprocess.DEVNULL) as driver:
        while not stored(tmp_path / "ray") and driver.poll() is None:
            time.sleep(0.01)
        family = psutil.Process(driver.pid).children(recursive=True)
        (worker,) = (process for process in family if "ray::Worker" in " ".join(process.cmdline()))
        listening = [c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"]
        worker.kill()
        assert 0 < stored(tmp_path / "ray") < stored(tmp_path / "serial")
    assert driver.returncode == 0
    assert listening and all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening)
    table, timed = pd.read_parquet(tmp_path / "ray" / "table.parquet"), serial.filter(like="seconds").columns
    pd.testing.assert_frame_equal(table.drop(columns=timed), serial.drop(columns=timed))
    assert (table["seconds"] > 0).all()


def test_ray_stays_on_loopback_though_it_was_imported_first(monkeypatch):
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", raising=False)
    program = """
import psutil, ray
from masresearch.models._ray import cluster
with cluster("local", 1):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    print(*(c.laddr.ip for each in family for c in each.net_connections() if c.status == "LISTEN"))
"""
    listening = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert listening.split()
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening.split())


@pytest.mark.parametrize(("others", "dtype"), [(("cuda", "bfloat16"), "bfloat16"), (("cpu", "float32"), "float32")])
def test_the_key_holds_the_dtype_of_the_workers(monkeypatch, others, dtype):
    model, call = Model("google/flan-t5-small"), Generate("Hi")
    here = model._key(call)
    monkeypatch.delenv("MASRESEARCH_DTYPE")
    monkeypatch.setattr("masresearch.models._ray._result", list)
    reports = [("cuda", "bfloat16"), others]
    actors = [SimpleNamespace(hardware=SimpleNamespace(remote=lambda r=r: r)) for r in reports]
    with using(Session(workers=Workers(actors))):
        assert model.hardware["dtype"] == dtype and (model._key(call) == here) == (dtype == "float32")


@pytest.fixture
def on_two_stand_ins(monkeypatch, boxes):
    """Runs a study on two actors that call `working` for each batch. A step's calls make one batch."""

    def run(working, **changes):
        def do(model, files, what, calls):
            if what != "run":
                return ([list(range(len(calls)))], {}) if what == "plan" else 1000
            working(calls)
            sizes = [len(call.choices) if isinstance(call, Choose) else 0 for call in calls]
            return [Reply("so", (1.0, *[0.0] * (size - 1)) if size else (), 10) for size in sizes]

        hardware = SimpleNamespace(remote=lambda: ("cpu", "float32"))
        actor = SimpleNamespace(hardware=hardware, do=SimpleNamespace(remote=do))
        monkeypatch.setattr("masresearch.models._ray._result", lambda result: result)
        monkeypatch.setattr("masresearch._project.study_file.run.cluster", lambda *_: Workers([actor, actor]))
        monkeypatch.setattr("masresearch._project.study_file.run._try_models", lambda grid: [])
        study = {"teams": {"t": {"strong": "google/flan-t5-small"}}, "tasks": boxes, "topologies": "merg"}
        return mr.run_study(study, ray="local", protocols="debate", rounds=2, **changes)

    return run


def test_one_question_is_at_work_while_another_waits(on_two_stand_ins):
    under_way = threading.Barrier(2, timeout=20)
    met = []

    def working(calls):
        if "Box0" not in calls[0].prompt and len(met) < 2:  # the first question comes alone
            met.append(calls)
            under_way.wait()

    assert on_two_stand_ins(working).attrs["complete"] and len(met) == 2


def test_the_batches_do_not_depend_on_which_worker_is_quicker(on_two_stand_ins):
    def batches(seed):
        found = []
        draw = random.Random(seed)
        on_two_stand_ins(lambda calls: (found.append(tuple(calls)), time.sleep(draw.random() / 50)))
        calls = [call for batch in found for call in batch]
        assert len(calls) == len(set(calls))
        return set(found)

    assert batches(0) == batches(1)


def test_a_run_with_memory_keeps_its_order_and_its_rows(on_two_stand_ins, monkeypatch):
    study = {"memory": "run", "repeats": 3, "defences": {"dissent": {"use": "dissent"}}}
    in_lanes = on_two_stand_ins(lambda calls: None, **study)
    monkeypatch.setattr("masresearch.studies._grid._IN_A_ROW", 1)
    pd.testing.assert_frame_equal(in_lanes, on_two_stand_ins(lambda calls: None, **study))


def test_a_budget_stops_every_lane(on_two_stand_ins):
    made = []
    table = on_two_stand_ins(made.extend, budget={"calls": 150})
    assert not table.attrs["complete"] and len(made) == 150 and set(table["question"]) == {"q0"}

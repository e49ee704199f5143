"""Tuning on a Dask cluster of several processes, all bound to loopback."""

import json
import os
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import distributed
import onnx
import pytest

import tilery
from samples import BUILD, cli
from servers import wait_until
from tuning import layers, records

pytestmark = pytest.mark.usefixtures("folder")
OPTIONS = {"db": "db.jsonl", "dims": {"batch": 40}}


@pytest.fixture
def client() -> Iterator[distributed.Client]:
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            protocol="tcp://",
            processes=True,
            scheduler_port=0,
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address=None,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def give_resources(client: distributed.Client, *resources: dict[str, int]) -> list[str]:
    workers = sorted(client.scheduler_info()["workers"])
    for worker, own in zip(workers, resources, strict=True):

        async def declare(dask_worker, own=own) -> None:
            await dask_worker.set_resources(**own)

        client.run(declare, workers=[worker])
    return workers


def board(name: str) -> str:
    """A remote that notes each use, and any that overlaps another."""
    busy, log = (shlex.quote(str(Path(f"{name}.{suffix}").absolute())) for suffix in ("busy", "log"))
    serve = shlex.join([str(BUILD / "bin/tilery-runner"), "serve", "--stdio"])
    return f"exec:mkdir {busy} || echo overlap >>{log}; echo used >>{log}; {serve}; rmdir {busy}"


def test_each_device_takes_one_measurement_at_a_time(client: distributed.Client) -> None:
    give_resources(client, {"left": 1}, {"right": 1})
    result = tilery.tune(
        layers(),
        **OPTIONS,
        fleet=client,
        fleet_devices={"left": board("left"), "right": board("right")},
        trials=8,
    )
    assert [kernel["candidates"] for kernel in result.summary["kernels"]] == [8, 8]
    assert {record["device"].split()[0] for record in records(kind="trial")} == {"left", "right"}
    for name in "left", "right":
        assert set(Path(f"{name}.log").read_text().split()) == {"used"}

    for devices, message in (["third"], "no worker has the resource 'third'"), ("left", "a list of names"):
        with pytest.raises(tilery.InvalidInput, match=message):
            tilery.tune(layers(), **OPTIONS, fleet=client, fleet_devices=devices)


def test_an_address_is_enough_from_python_and_the_command_line(client, monkeypatch) -> None:
    def kernel():
        from tilery import te

        a, k = te.placeholder((30, 30)), te.reduce_axis(30)
        return te.Kernel(a, te.compute((30, 30), lambda i, j: te.sum(a[i, k] * a[k, j], k)))

    address = client.scheduler.address
    assert tilery.tune(kernel, "kernel.jsonl", fleet=address, trials=2).summary["trials"] >= 2
    assert not tilery.compile(kernel(), db="kernel.jsonl").report["warnings"]
    with pytest.raises(tilery.InvalidInput, match="give a function that returns it"):
        tilery.tune(kernel(), "kernel.jsonl", fleet=client)

    onnx.save(layers(), "layers.onnx", save_as_external_data=True)
    monkeypatch.setenv("TILERY_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    command = [
        "tune",
        "layers.onnx",
        "--dim=batch=40",
        "--db=db.jsonl",
        "--first-valid",
        f"--fleet={address}",
    ]
    assert (
        json.loads(cli(*command, "--json", "--plot=gain.svg").stdout)["trials"]
        == len(records(kind="trial"))
        > 0
    )
    assert Path("gain.svg").exists()
    assert "no worker has the resource 'pi'" in cli(*command, "--fleet-device=pi", status=1).stderr


def test_a_partition_is_measured_on_the_fleet(client: distributed.Client, monkeypatch) -> None:
    from tilery.backends import Backend, Measured, Module, Rule, anything, op

    def implement(region):
        x = region.inputs[0].placeholder()
        return Module(loops=tilery.te.Kernel(x, tilery.te.compute(x.shape, lambda i, j: x[i, j])))

    give_resources(client, {"left": 1}, {"right": 1})
    wrong = Backend("wrong", [Rule("identity", op("sigmoid", anything()))], implement)
    where = Measured(fleet=client, fleet_devices={"left": board("left"), "right": board("right")})
    with pytest.warns(UserWarning, match="the back end 'wrong'.*an output differs"):
        tilery.compile(layers(), **OPTIONS, backends=[wrong], partition=where)
    assert {record["device"].split()[0] for record in records()} == {"left", "right"}

    onnx.save(layers(), "layers.onnx")
    monkeypatch.setenv("TILERY_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    command = ["compile", "layers.onnx", "--output=o.tly", "--partition=measured", "--report=report.json"]
    cli(*command, "--target=cpu -libs=dnnl", "--dim=batch=3", f"--fleet={client.scheduler.address}")
    report = json.loads(Path("report.json").read_text())
    assert report["measurements"] == 0
    assert all(region["seconds"] and region["alternatives"] for region in report["regions"])
    cli("verify", "o.tly", "layers.onnx")


@pytest.mark.parametrize("devices", [["left", "right"], None])
def test_a_worker_that_dies_is_survived(client: distributed.Client, devices, caplog) -> None:
    give_resources(client, {"left": 1}, {"right": 1})
    processes = client.run(os.getpid)

    def kill_a_worker_that_measures() -> None:
        wait_until(records)
        workers = client.scheduler_info()["workers"]
        victim = next(
            address for address in workers if (devices or ["tilery-host"])[0] in workers[address]["resources"]
        )
        os.kill(processes[victim], signal.SIGKILL)

    killer = threading.Thread(target=kill_a_worker_that_measures)
    killer.start()
    summary = tilery.tune(layers(), **OPTIONS, fleet=client, fleet_devices=devices, trials=16).summary
    killer.join()
    assert "has gone, so its jobs go to the others" in caplog.text
    assert [kernel["candidates"] for kernel in summary["kernels"]] == [16, 16] and summary["failures"] == 0
    assert len({(record["kernel"], str(record["schedule"])) for record in records(kind="trial")}) == 32

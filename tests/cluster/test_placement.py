import subprocess
import sys

import pytest

from cuemem import CapacityError
from cuemem.patterns.cluster.placement import assign_shards


def make_node(name, alive=True, **resources):
    return {"NodeID": name, "NodeManagerAddress": f"host-{name}", "Alive": alive, "Resources": resources}


def list_assignments(nodes, shards=None):
    return [f"{assignment.node}{assignment.rank}" for assignment in assign_shards(nodes, shards)]


def test_one_machine_gets_two_shards_by_default():
    assert list_assignments([make_node("a", CPU=8)]) == ["a0", "a1"]
    assert list_assignments([make_node("a")]) == ["a0", "a1"]


def test_each_gpu_gets_a_shard_and_nodes_without_one_get_none():
    assert list_assignments(
        [make_node("c", CPU=4), make_node("b", CPU=4, GPU=1), make_node("a", CPU=4, GPU=2)]
    ) == ["a0", "b0", "a1"]


def test_fewer_shards_than_gpus_still_spread_over_the_nodes():
    assert list_assignments([make_node("a", GPU=4), make_node("b", GPU=4)], 3) == ["a0", "b0", "a1"]


def test_dead_nodes_and_a_head_with_no_cores_get_none():
    nodes = [
        make_node("head"),
        make_node("a", CPU=1),
        make_node("b", alive=False, CPU=1),
        make_node("c", CPU=1),
    ]
    assert list_assignments(nodes, 5) == ["a0", "c0", "a1", "c1", "a2"]


def test_too_many_processes_on_a_node_are_refused():
    with pytest.raises(CapacityError, match="65 processes on one node"):
        assign_shards([make_node("a", CPU=1)], 65)


def test_shards_are_spread_over_a_nodes_devices_unless_one_is_named(monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "cpu cpu")
    monkeypatch.delenv("PYOPENCL_CTX", raising=False)
    script = (
        "from cuemem.patterns.cluster.shard import select_shard_device as own\n"
        "first, second, third = (own('portable', rank)[0] for rank in range(3))\n"
        "print(first != second, first == third, own(second, 0)[0] == own(second, 1)[0] == second)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["True"] * 3

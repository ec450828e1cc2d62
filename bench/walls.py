"""What the stronger walls cost."""

import make
from measure import Comparison, World
from start import time_beside

GVISOR = ["--wall", "gvisor"]
VM = ["--wall", "vm"]
RUNSC = ["/usr/bin/runsc", "--rootless", "--ignore-cgroups", "--network=host", "do", "true"]


def gvisor_start(world: World) -> Comparison:
    hako, peer = time_beside(world, [*GVISOR, "--allow", "example.com"], RUNSC, 41)
    return Comparison("start under gVisor", "ms", hako, "runsc do", peer, 1.3,
                      higher_is_better=False)


def vm_start(world: World) -> Comparison:
    hako, native = time_beside(world, VM, ["/usr/local/bin/hako", "true"], 3)
    return Comparison("start of a machine", "ms", hako, "native", native, None,
                      higher_is_better=False)


def gvisor_make(world: World) -> Comparison:
    return make.make(world, GVISOR, None, 3)


def vm_make(world: World) -> Comparison:
    return make.make(world, VM, None, 1)

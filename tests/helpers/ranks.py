"""Two ranks of data-parallel training. test_torch.py runs this once for each."""

import functools
import gc
import io
import pickle
import sys

import torch
import torch.distributed as dist
from probe import EVERY, Probe
from sklearn.datasets import load_digits
from torch.nn.parallel import DistributedDataParallel

from gpuprim.torch import ThresholdHookState, threshold_hook

HELD_OUT, BATCH = 360, 32


class Trainer:
    def __init__(self, device, compresses=True, scaled=False, **options):
        torch.manual_seed(0)
        images, labels = map(torch.from_numpy, load_digits(return_X_y=True))
        order = torch.randperm(len(labels))
        self.x, self.y = (images[order] / 16).float().to(device), labels[order].to(device)
        layers = torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10)
        # After the first step, each layer has a bucket of its own.
        self.model = DistributedDataParallel(
            torch.nn.Sequential(*layers).to(device), bucket_cap_mb=1e-3
        )
        self.optimizer = torch.optim.SGD(self.model.parameters(), 0.3)
        self.scaler = torch.amp.GradScaler(self.x.device.type, 2.0**8, enabled=scaled)
        self.state = ThresholdHookState(grad_scaler=self.scaler, **options)
        if compresses:
            self.model.register_comm_hook(self.state, threshold_hook)

    def train(self, steps):
        for step in steps:
            draw = torch.Generator().manual_seed(2 * step + dist.get_rank())
            rows = torch.randint(HELD_OUT, len(self.y), [BATCH], generator=draw)
            self.optimizer.zero_grad()
            with torch.autocast(self.x.device.type, torch.float16, self.scaler.is_enabled()):
                loss = torch.nn.functional.cross_entropy(self.model(self.x[rows]), self.y[rows])
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimizer)
            self.scaler.update()
        return self

    def loss(self):
        scores = self.model.module(self.x[HELD_OUT:])
        return torch.nn.functional.cross_entropy(scores, self.y[HELD_OUT:]).item()

    def accuracy(self):
        guesses = self.model.module(self.x[:HELD_OUT]).argmax(1)
        return (guesses == self.y[:HELD_OUT]).float().mean().item()

    def weights(self):
        return torch.nn.utils.parameters_to_vector(self.model.parameters()).detach().cpu().numpy()

    def residuals(self):
        return torch.cat([e["residual"] for e in self.state.state_dict()["encoders"]]).numpy()


def learning(device):
    plain, compressed = (
        Trainer(device, flag, threshold=0.01).train(range(300)) for flag in (False, True)
    )
    state = compressed.state
    return {
        "accuracies": [plain.accuracy(), compressed.accuracy()],
        "ratio": state.bytes_uncompressed / state.bytes_sent,
        "weights": compressed.weights(),
    }


def scaling(device):
    """With the defaults, under a loss scale that the hook is not told of."""
    losses = []
    for scale in (None, 2.0**-10, 1.0, 2.0**16):
        trainer = Trainer(device, scale is not None)
        trainer.optimizer = torch.optim.SGD(trainer.model.parameters(), 0.2 / (scale or 1))
        trainer.scaler.scale = functools.partial(torch.mul, scale or 1)
        losses.append(trainer.train(range(120)).loss())
    return losses


def averaging(device):
    plain, trainer = (
        Trainer(device, flag, threshold=0.01, clip=None).train([0]) for flag in (False, True)
    )
    gradients = [
        torch.cat([p.grad.ravel() for p in t.model.parameters()]).cpu().numpy()
        for t in (plain, trainer)
    ]
    return {"gradients": gradients, "residuals": trainer.residuals()}


def resuming(device):
    first = Trainer(device, threshold=0.01).train(range(10))
    torch.save([first.model.state_dict(), first.state.state_dict()], file := io.BytesIO())
    second, refusal = Trainer(device), None
    model, state = torch.load(io.BytesIO(file.getvalue()))
    second.model.load_state_dict(model)
    try:
        second.state.load_state_dict(state | {"rank": 1 - dist.get_rank()})
    except ValueError as error:
        refusal = str(error)
    second.state.load_state_dict(
        pickle.loads(pickle.dumps(first.state)).state_dict() if dist.get_rank() else state
    )
    return {
        "weights": [t.train(range(10, 25)).weights() for t in (first, second)],
        "refusal": refusal,
    }


def overflowing(device):
    """On one rank, and in the bucket that comes last."""
    trainer = Trainer(device, scaled=True, threshold=0.01).train(range(5))
    history = [(trainer.weights(), trainer.residuals())]
    layer = trainer.model.module[0].weight
    with layer.register_hook(lambda gradient: gradient / (1 - dist.get_rank())):
        history.append((trainer.train([5]).weights(), trainer.residuals()))
    history.append((trainer.train([6]).weights(), trainer.residuals()))
    return {"history": history, "scale": trainer.scaler.get_scale()}


def plainly(probe):
    return sum(probe.step(step) for step in range(5))


def by_turns(probe):
    """The first and the last bucket are not always used."""
    turns = [1], [0, 1], [2], [0], [1, 2], [1]
    return sum(probe.step(step, used) for step, used in enumerate(turns))


def each_rank_its_own(probe):
    return sum(probe.step(step, [(step + dist.get_rank()) % 3]) for step in range(5))


def never_the_middle(probe):
    return sum(probe.step(step, [0, 2]) for step in range(5))


def without_sync(probe):
    total = 0
    for step in range(0, 8, 2):
        with probe.model.no_sync():
            probe.loss(step, [0, 1] if probe.model.find_unused_parameters else EVERY).backward()
        total += probe.step(step + 1, [1, 2] if probe.model.find_unused_parameters else EVERY)
    return total


def accumulating(probe):
    """The second pass finds a gradient that it did not make, and the ranks part in the third."""
    total = 0
    for step in range(0, 9, 3):
        probe.loss(step, [0, 1]).backward()
        probe.loss(step + 1, [1, 2]).backward()
        total += probe.step(step + 2, [dist.get_rank()])
    return total


def joining(probe, **options):
    """Rank 1 runs out of input first."""
    with probe.model.join(**options):
        return sum(probe.step(step) for step in range(5 - 3 * dist.get_rank()))


def with_overflows(probe, turns=(EVERY,) * 7):
    """Twice a GradScaler skips the step, for the parameter whose bucket comes last."""
    scaler = torch.amp.GradScaler(torch.device(probe.device).type, growth_interval=2)
    if probe.state is not None:
        probe.state.grad_scaler = scaler
    optimizer = torch.optim.SGD(probe.model.parameters(), 1)
    for step, used in enumerate(turns):
        factor = torch.ones(3, 1)
        factor[used[0]] = torch.inf if (step, dist.get_rank()) in ((2, 0), (5, 1)) else 1
        scaler.scale(probe.loss(step, used, factor)).backward()
        scaler.step(optimizer)
        scaler.update()
        probe.take()
    return -torch.stack(list(probe.weights)).detach().cpu().double()


UNUSED, VIEW = {"find_unused_parameters": True}, {"gradient_as_bucket_view": True}
SKIPPING = UNUSED | {"skip_all_reduce_unused_params": True}
PROGRAMS = {
    "rebuilt buckets": (plainly, {}),
    "bucket views": (plainly, VIEW),
    "static graph": (never_the_middle, {"static_graph": True}),
    "unused parameters": (by_turns, UNUSED),
    "unused on one rank": (each_rank_its_own, UNUSED | VIEW),
    "skipped buckets": (by_turns, SKIPPING),
    "no_sync": (without_sync, VIEW),
    "no_sync, unused": (without_sync, UNUSED),
    "accumulating": (accumulating, UNUSED),
    "accumulating in views": (accumulating, UNUSED | VIEW),
    "join": (joining, {}),
    "join, unused": (joining, UNUSED),
    "join, active ranks": (functools.partial(joining, divide_by_initial_world_size=False), {}),
    "overflows": (with_overflows, {}),
    "overflows, skipped buckets": (
        functools.partial(with_overflows, turns=[[2], [1], [0, 1], [1], [2], [1, 2], [0]]),
        SKIPPING,
    ),
    "float16": (plainly, {"dtype": torch.float16}),
    "bfloat16": (plainly, {"dtype": torch.bfloat16}),
    "float64": (plainly, {"dtype": torch.float64}),
    "complex": (
        lambda probe: sum(probe.step(step, factor=1 - 2j) for step in range(5)),
        {"dtype": torch.complex64},
    ),
}


def conserving(device):
    """What each program applies without the hook, what it does with it, and what is kept."""
    results = {}
    for name, (program, options) in PROGRAMS.items():
        plain, probe = (Probe(device, state, **options) for state in (None, ThresholdHookState()))
        results[name] = [
            part.numpy() for part in (program(plain), program(probe), probe.residuals())
        ]
    return results


if __name__ == "__main__":
    rank, device, folder = sys.argv[1:]
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=int(rank))
    runs = learning, scaling, averaging, resuming, overflowing, conserving
    results = {run.__name__: run(device) for run in runs}
    with open(f"{folder}/{rank}.pickle", "wb") as file:
        pickle.dump(results, file)
    # Models in reference cycles keep the group alive. If one of Gloo's threads outlives Python and
    # then wants the GIL to free a tensor, the process aborts.
    gc.collect()
    dist.barrier()
    dist.destroy_process_group()

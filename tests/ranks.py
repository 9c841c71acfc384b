"""Two ranks of data-parallel training. test_torch.py runs this once for each."""

import io
import pickle
import sys

import torch
import torch.distributed as dist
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


class Branches(torch.nn.ModuleList):
    def forward(self, x, branch):
        return self[branch](x).sum()


def branching(device):
    """Twice, with one state. The second branch is used once, and the third never."""
    state, residuals = ThresholdHookState(threshold=0.01, clip=None), []
    for _ in range(2):
        branches = Branches(torch.nn.Linear(3, size, bias=False) for size in (1, 2, 3)).to(device)
        model = DistributedDataParallel(branches, find_unused_parameters=True)
        model.register_comm_hook(state, threshold_hook)
        for branch in (1, 0, 0):
            model.zero_grad()
            model(torch.ones(3, device=device), branch).backward()
        state.load_state_dict(saved := state.state_dict())
        residuals = [encoder["residual"] for encoder in saved["encoders"]]
    return {0 if r is None else len(r): r if r is None else r[0].item() for r in residuals}, len(
        residuals
    )


if __name__ == "__main__":
    rank, device, folder = sys.argv[1:]
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=int(rank))
    runs = learning, averaging, resuming, overflowing, branching
    results = {run.__name__: run(device) for run in runs}
    with open(f"{folder}/{rank}.pickle", "wb") as file:
        pickle.dump(results, file)
    dist.destroy_process_group()

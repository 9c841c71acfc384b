"""Two models train to the same bits twice, and as they do in plain PyTorch."""

import pytest

torch = pytest.importorskip("torch")

import plain_torch  # noqa: E402
from plain_torch import assert_same_bits  # noqa: E402

import gpuprim.torch as gpt  # noqa: E402

pytestmark = pytest.mark.filterwarnings("default")

WIDTH, STEPS = 16, 12


class GatedRNN(torch.nn.Module):
    """Learns the running mean of its input."""

    def __init__(self, operators):
        super().__init__()
        self.operators = operators
        self.gate, self.update = torch.nn.Linear(1, WIDTH), torch.nn.Linear(1, WIDTH)
        self.start, self.head = (
            torch.nn.Parameter(torch.randn(WIDTH)),
            torch.nn.Linear(2 * WIDTH, 1),
        )

    @staticmethod
    def data():
        x = torch.randn(8, 100, 1) + torch.randn(8, 1, 1)
        return x, x.cumsum(1) / torch.arange(1, 101)[:, None]

    def forward(self, x):
        keep = self.gate(x).sigmoid()
        state = self.operators.linear_recurrence(
            keep, (1 - keep) * self.update(x), 1, initial=self.start
        )
        return self.head(torch.cat([state, self.operators.cumsum(state, 1) / 100], 2))


class GraphNetwork(torch.nn.Module):
    """Passes messages along the edges, and learns a number for each of several graphs."""

    def __init__(self, operators):
        super().__init__()
        self.operators = operators
        self.embed, self.message = torch.nn.Linear(3, WIDTH), torch.nn.Linear(WIDTH, WIDTH)
        self.head = torch.nn.Linear(2 * WIDTH, 1)

    @staticmethod
    def data():
        nodes, offsets = torch.randn(200, 3), torch.tensor([0, 10, 50, 60, 130, 200])
        # Many edges meet at a few nodes, where atomic additions would come in any order.
        senders, receivers = torch.randint(200, (4000,)), (200 * torch.rand(4000) ** 3).long()
        return nodes, senders, receivers, offsets, torch.randn(5, 1)

    def forward(self, nodes, senders, receivers, offsets):
        h = self.embed(nodes).tanh()
        messages = torch.nn.functional.embedding(senders, self.message(h))
        h = self.operators.index_add(h, receivers, messages / 50, check=False).tanh()
        pools = [
            self.operators.segmented_reduce(h, offsets, op, check=False) for op in ("mean", "max")
        ]
        return self.head(torch.cat(pools, 1))


def train(kind, operators, device, dtype=torch.float32, prepare=lambda model: model):
    """The losses, and then the parameters."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        model = kind(operators).to(device, dtype)
        *inputs, target = (
            x.to(device, dtype if x.is_floating_point() else None) for x in kind.data()
        )
    optimizer, forward, losses = torch.optim.SGD(model.parameters(), 0.03), prepare(model), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = (forward(*inputs) - target).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    assert losses[-1] < 0.8 * losses[0]
    return [torch.stack(losses), *model.parameters()]


both_models = pytest.mark.parametrize("kind", [GatedRNN, GraphNetwork])


@both_models
def test_it_trains_as_plain_pytorch_does(engine, kind):
    ours, theirs = (
        train(kind, operators, engine, torch.float64) for operators in (gpt, plain_torch)
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-10, atol=1e-12)


@both_models
@pytest.mark.parametrize("autocast", [False, True], ids=["float32", "autocast"])
def test_two_runs_give_the_same_bits(engine, kind, autocast):
    prepare = torch.autocast(torch.device(engine).type, torch.bfloat16, autocast)

    def run():
        return train(kind, gpt, engine, prepare=lambda model: prepare(model.forward))

    assert_same_bits(run(), run())


@both_models
def test_two_compiled_runs_give_the_same_bits(engine, kind, monkeypatch):
    # Inductor's code for the CPU takes a C++ compiler and half a minute.
    backend = "aot_eager" if engine == "cpu" else "inductor"

    def run():
        return train(kind, gpt, engine, prepare=torch.compile(fullgraph=True, backend=backend))

    # Inductor would otherwise add the gradients of `embedding` with atomics.
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    try:
        first, second = run(), run()
    finally:
        torch.use_deterministic_algorithms(False)
    assert_same_bits(first, second)
    torch.testing.assert_close(first, train(kind, gpt, engine), rtol=1e-4, atol=1e-5)

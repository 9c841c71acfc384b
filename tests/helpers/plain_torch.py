"""gpuprim.torch's trainable operators in plain PyTorch, and the comparison with them."""

import itertools

import torch


def cumsum(x, dim):
    return torch.cumsum(x, dim)


def linear_recurrence(a, b, dim=-1, *, initial=0, reverse=False):
    a, b = torch.broadcast_tensors(a if torch.is_tensor(a) else b.new_tensor(a), b)
    y = initial.squeeze(dim) if getattr(initial, "ndim", 0) == b.ndim else initial
    order = slice(None, None, -1 if reverse else 1)
    steps = list(zip(a.unbind(dim), b.unbind(dim), strict=True))[order]
    return torch.stack([y := factor * y + term for factor, term in steps][order], dim)


def segmented_reduce(x, offsets, op="add", *, check=True):
    reduce = {"add": torch.sum, "mean": torch.mean, "min": torch.amin, "max": torch.amax}[op]
    nothing = {"add": 0, "mean": torch.nan, "min": torch.inf, "max": -torch.inf}[op]
    return torch.stack(
        [
            reduce(x[first:end], 0) if end > first else x.new_full(x.shape[1:], nothing)
            for first, end in itertools.pairwise(offsets.tolist())
        ]
    )


def index_add(x, index, source, *, check=True):
    return x.index_add(0, index, source)


def normal(*shape, dtype=torch.float64, device="cpu", seed=0):
    """Seeded values that are the same on every device, and require a gradient."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=dtype, generator=generator).to(device).requires_grad_()


def with_gradients(function, *args, **options):
    """The result, and for a seeded gradient of that, those of the arguments that require one."""
    result = function(*args, **options)
    inputs = [x for x in (*args, *options.values()) if getattr(x, "requires_grad", False)]
    weights = normal(*result.shape, dtype=result.dtype, device=result.device, seed=9).detach()
    return [result.detach(), *torch.autograd.grad(result, inputs, weights)]


def assert_same_bits(got, wanted):
    for x, y in zip(got, wanted, strict=True):
        assert (x.dtype, x.shape) == (y.dtype, y.shape)
        x, y = (
            t.detach().cpu().resolve_conj().flatten().clone(memory_format=torch.contiguous_format)
            for t in (x, y)
        )
        assert torch.equal(x.view(torch.uint8), y.view(torch.uint8))

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from tamperlens.detectors.fl_mobilevit.attention import FocusedAttention, focus


def naive_attention(module, tokens):
    """Eq. 1 to 6 as written, in double precision, with the N×N matrix."""
    batch, height, width, channels = tokens.shape
    query, key, value = (layer(tokens).double().flatten(1, 2) for layer in (module.query, module.key, module.value))

    def focused(x):
        x = x.relu() + 1e-6
        return x.norm(dim=-1, keepdim=True) / (x**module.power).norm(dim=-1, keepdim=True) * x**module.power

    heads = []
    for q, k, v in zip(*(x.chunk(module.heads, -1) for x in (focused(query), focused(key), value)), strict=True):
        similarity = q @ k.mT
        assert similarity.shape == (batch, height * width, height * width)
        heads.append(similarity / similarity.sum(-1, keepdim=True) @ v)
    weight, bias = module.depthwise.weight.double(), module.depthwise.bias.double()
    local = F.conv2d(value.mT.reshape(batch, channels, height, width), weight, bias, padding=2, groups=channels)
    return module.output((torch.cat(heads, -1) + local.flatten(2).mT).float()).reshape(tokens.shape)


@given(st.integers(0, 999), st.integers(2, 6), st.integers(2, 6), st.sampled_from([1, 2, 4]), st.sampled_from([1, 3]))
def test_equals_the_naive_form(seed, height, width, heads, power):
    torch.manual_seed(seed)
    module = FocusedAttention(24 * heads, heads, power)
    tokens = torch.randn(2, height, width, 24 * heads, requires_grad=True)
    ours, naive = module(tokens), naive_attention(module, tokens)
    torch.testing.assert_close(ours, naive, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(output.square().sum(), tokens)[0] for output in (ours, naive)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_focusing_keeps_the_length_and_favours_the_strongest_channel():
    focused = focus(torch.tensor([3.0, 4.0, -2.0]), 3)
    assert focused.norm() == pytest.approx(5)
    assert focused[1] / focused[0] == pytest.approx(64 / 27, rel=1e-4)
    assert 0 <= focused[2] < 1e-12


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("kind", ["large", "negative", "zero"])
def test_finite_in_half_precision(dtype, autocast, kind):
    torch.manual_seed(0)
    module = FocusedAttention(16, 4).to(torch.float32 if autocast else dtype)
    noise = torch.rand(3, 1, 32, 32, 16)
    inputs = {"large": 5000 * noise, "negative": -1 - noise, "zero": 0 * noise}[kind].to(dtype).requires_grad_()
    with torch.autocast("cpu", dtype, enabled=autocast):
        output = module.attend(*inputs)
    output.float().mean().backward()
    assert output.dtype == dtype
    assert output.isfinite().all()
    assert inputs.grad.isfinite().all()


def test_work_is_linear_in_tokens():
    def operations(side):
        with FlopCounterMode(display=False) as counter:
            FocusedAttention(16, 4)(torch.zeros(1, side, side, 16))
        return counter.get_total_flops()

    assert operations(32) == 16 * operations(8)

import pytest
import torch
from transformers import BertConfig, MobileViTConfig, MobileViTForImageClassification

from tamperlens.detectors.fl_mobilevit.design import WIDTHS, Design
from tamperlens.detectors.fl_mobilevit.network import FlMobileVit, Srm
from tamperlens.detectors.fl_mobilevit.pretrained import start_from_checkpoint
from tamperlens.detectors.fl_mobilevit.stream import InvertedResidual
from tamperlens.errors import UsageError

SMALL = Design("xxs", head_width=8)


def save_mobilevit(folder, backbone="xxs", output_stride=16):
    """A random MobileViT whose activations neither vanish nor explode, as the default initialisation's do."""
    torch.manual_seed(0)
    stages, tokens, expansion = WIDTHS[backbone]
    config = MobileViTConfig(
        neck_hidden_sizes=[*stages, 32], hidden_sizes=tokens, expand_ratio=float(expansion), output_stride=output_stride
    )
    model = MobileViTForImageClassification(config)
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
        elif isinstance(module, torch.nn.BatchNorm2d | torch.nn.LayerNorm):
            torch.nn.init.uniform_(module.weight, 1, 1.5)
            torch.nn.init.uniform_(module.bias, -0.2, 0.2)
    model.save_pretrained(folder)
    return model.mobilevit.eval()


def test_srm_filters_are_the_published_ones():
    impulse = torch.zeros(1, 3, 11, 11)
    impulse[0, :, 5, 5] = 1 / 3
    line, small, large = Srm()(impulse)[0, :, 3:8, 3:8]
    assert (2 * line[2]).tolist() == pytest.approx([0, 1, -2, 1, 0])
    assert (4 * small[1:4, 1:4]).flatten().tolist() == pytest.approx([-1, 2, -1, 2, -4, 2, -1, 2, -1])
    assert (12 * large[:3, :3]).flatten().tolist() == pytest.approx([-1, 2, -2, 2, -6, 8, -2, 8, -12])
    assert Srm()(torch.full((1, 3, 8, 8), 0.7)).abs().max() < 1e-6


def test_the_streams_share_no_weights():
    network = FlMobileVit(SMALL)
    rgb, noise = ({p.data_ptr() for p in s.parameters()} for s in (network.rgb_stream, network.noise_stream))
    assert len(rgb) == len(noise)
    assert not rgb & noise


@pytest.mark.parametrize(("backbone", "output_stride"), [("xxs", 8), ("xs", 16), ("s", 32)])
@torch.no_grad()
def test_a_softmax_stream_equals_the_checkpoints_mobilevit(tmp_path, backbone, output_stride):
    reference = save_mobilevit(tmp_path, backbone, output_stride)
    design = Design(backbone, output_stride=output_stride, head_width=8)
    network = FlMobileVit(design, focused=False).eval()
    start_from_checkpoint(network, design, str(tmp_path))
    image = torch.rand(1, 3, 64, 128)
    for stream, seen in (network.rgb_stream, image.flip(1)), (network.noise_stream, image):
        states = reference(seen, output_hidden_states=True).hidden_states
        torch.testing.assert_close(stream(image), (states[1], states[4]), atol=1e-4, rtol=1e-3)
    assert network(image).shape == (1, 1, 16, 32)


def test_a_focused_stream_starts_from_the_checkpoint_too(tmp_path):
    reference = save_mobilevit(tmp_path)
    network = FlMobileVit(SMALL)
    start_from_checkpoint(network, SMALL, str(tmp_path))
    theirs = reference.encoder.layer[4].transformer.layer[2].attention.attention.key.weight
    assert torch.equal(network.noise_stream.late[2].block.transformer[2].attention.key.weight, theirs)


def test_an_unfit_checkpoint_is_named(tmp_path):
    def refused(message, design=SMALL):
        with pytest.raises(UsageError, match=message):
            start_from_checkpoint(FlMobileVit(design), design, str(tmp_path))

    refused("cannot be read")
    BertConfig().save_pretrained(tmp_path)
    refused("holds a bert model")
    save_mobilevit(tmp_path)
    refused("not a MobileViT-XS", Design("xs", head_width=8))
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    refused("cannot be read")


def test_a_dilated_block_gets_the_same_gradients_in_mixed_precision():
    torch.manual_seed(0)
    block = InvertedResidual(64, 80, 2, dilation=2).to(memory_format=torch.channels_last)
    features = torch.randn(8, 64, 32, 32).contiguous(memory_format=torch.channels_last)
    target = torch.randn(8, 80, 32, 32)

    def gradient(mixed):
        with torch.autocast("cpu", enabled=mixed):
            loss = (block(features) * target).mean()
        return torch.autograd.grad(loss, block.depthwise.convolution.weight)[0]

    assert (gradient(True) - gradient(False)).norm() < 0.1 * gradient(False).norm()

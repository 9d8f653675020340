import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from tamperlens.detectors.fl_mobilevit import loss
from tamperlens.detectors.fl_mobilevit.loss import contrastive_loss, weighted_cross_entropy


def literal_loss(embeddings, tampered, temperature):
    """Eq. 9 and 11, a pair at a time."""
    losses = []
    for image, mask in zip(embeddings, tampered, strict=True):
        cells, labels = F.normalize(image.flatten(1).T.double()), mask.flatten().tolist()
        for i, label in enumerate(labels):
            scores = [math.exp(float(cells[i] @ other) / temperature) for other in cells]
            positives = [score for j, score in enumerate(scores) if j != i and labels[j] == label]
            negatives = sum(score for j, score in enumerate(scores) if labels[j] != label)
            terms = [-math.log(score / (score + negatives)) for score in positives]
            losses.append(sum(terms) / len(terms) if terms else 0)
    return sum(losses) / len(losses)


def example(seed=0, share=0.3, side=4):
    torch.manual_seed(seed)
    return torch.randn(2, 6, side, side + 1), torch.rand(2, 1, side, side + 1) < share


@given(st.integers(0, 999), st.floats(0, 1), st.sampled_from([0.02, 0.1, 1.0]))
def test_equals_a_loop_over_equation_9(seed, share, temperature):
    embeddings, tampered = example(seed, share)
    expected = literal_loss(embeddings, tampered, temperature)
    assert contrastive_loss(embeddings, tampered, temperature).item() == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_chunks_change_neither_the_loss_nor_its_gradient(monkeypatch):
    embeddings, tampered = example()
    whole = contrastive_loss(embeddings.requires_grad_(), tampered, 0.1)
    monkeypatch.setattr(loss, "PAIRS_AT_ONCE", 130)
    chunked = contrastive_loss(embeddings, tampered, 0.1)
    torch.testing.assert_close(chunked, whole)
    torch.testing.assert_close(torch.autograd.grad(chunked, embeddings), torch.autograd.grad(whole, embeddings))


def test_sampled_anchors_are_unbiased():
    embeddings, tampered = example()
    exact = contrastive_loss(embeddings, tampered, 0.1)
    draws = torch.stack([contrastive_loss(embeddings, tampered, 0.1, anchors=4) for _ in range(1000)])
    assert draws.std() > 0.1
    assert abs(draws.mean() - exact) < 4 * draws.std() / math.sqrt(len(draws))
    torch.testing.assert_close(contrastive_loss(embeddings, tampered, 0.1, anchors=999), exact)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("share", [0, 0.3, 1])
@pytest.mark.parametrize("scale", [0, 1, 5000])
def test_finite_in_half_precision_and_with_one_class(dtype, share, scale):
    embeddings, tampered = example(share=share, side=16)
    embeddings = (scale * embeddings).to(dtype).requires_grad_()
    with torch.autocast("cpu", dtype):
        contrast = contrastive_loss(embeddings, tampered, 0.1)
        total = contrast + weighted_cross_entropy(embeddings[:, :1], tampered, 11)
    total.backward()
    assert total.isfinite()
    assert embeddings.grad.isfinite().all()
    assert (contrast < 1e-9) == (share in (0, 1))


def test_cross_entropy_equals_the_two_class_form_over_pixels():
    torch.manual_seed(0)
    logits, mask = torch.randn(2, 1, 3, 3), torch.rand(2, 1, 12, 12) < 0.3
    pixels = F.interpolate(logits, scale_factor=4)
    expected = F.cross_entropy(torch.cat([0 * pixels, pixels], 1), mask[:, 0].long(), torch.tensor([1.0, 11.0]))
    torch.testing.assert_close(weighted_cross_entropy(logits, F.avg_pool2d(mask.float(), 4), 11), expected)

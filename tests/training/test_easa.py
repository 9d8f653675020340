import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import SamConfig, SamModel

from tamperlens.detectors.easa.build import build
from tamperlens.detectors.easa.edge_attention import EdgeAttention
from tamperlens.detectors.easa.losses import edge_label, edge_loss, mask_loss
from tamperlens.detectors.easa.network import VARIANTS, Design, Easa
from tamperlens.detectors.easa.sam import load_sam, resize_sam
from tamperlens.detectors.model import Model
from tamperlens.detectors.prediction import to_heatmap
from tamperlens.errors import UsageError
from tamperlens.photo import load_photo
from tamperlens.runtime import train_extra
from tamperlens.runtime.card import Card
from tamperlens.training import run as run_module
from tamperlens.training.model_folder import export_run
from tamperlens.training.recipe import load_recipe
from tamperlens.training.registry import build_task
from tamperlens.training.trained import trained_task

RECIPES = Path(__file__).parents[2] / "recipes"
SHORT = ("model.size=64", "trainer.steps=3", "trainer.accelerator=cpu", "schedule.warmup_steps=0")


def tiny_sam(seed=0):
    """One windowed block, whose windows need padding, and one global block. No weight is left at zero."""
    torch.manual_seed(seed)
    vision = {"hidden_size": 48, "output_channels": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "mlp_dim": 96}
    vision |= {"image_size": 128, "window_size": 3, "global_attn_indexes": [1], "num_pos_feats": 16}
    decoder = {"hidden_size": 32, "mlp_dim": 32, "num_attention_heads": 2, "iou_head_hidden_dim": 8}
    prompt = {"hidden_size": 32, "image_size": 128}
    sam = SamModel(SamConfig(vision_config=vision, mask_decoder_config=decoder, prompt_encoder_config=prompt))
    for parameter in sam.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return sam.eval()


@pytest.fixture
def train_easa(train, tmp_path, monkeypatch):
    tiny_sam().save_pretrained(tmp_path / "sam")
    monkeypatch.setenv("TAMPERLENS_SAM", str(tmp_path / "sam"))
    monkeypatch.setenv("TAMPERLENS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return lambda name, *overrides: train(name, *SHORT, *overrides, recipe=RECIPES / "easa-cpu.toml")


@pytest.mark.parametrize("size", [128, 80])
def test_the_untrained_network_equals_sam(size):
    sam, image = tiny_sam(), torch.rand(2, 3, size, size)
    easa = Easa(copy.deepcopy(sam), Design(size=size))
    if size != 128:
        resize_sam(sam, size)
    expected = sam((image - easa.mean) / easa.deviation, multimask_output=False).pred_masks[:, 0]
    assert expected.std() > 0.01
    torch.testing.assert_close(easa(image)[0], expected)


def test_adapters_sit_after_attention_and_beside_the_mlp():
    sam = tiny_sam()
    block = Easa(copy.deepcopy(sam), Design(size=128)).sam.vision_encoder.layers[1]
    after, beside, plain = block.attn.adapter, block.mlp.adapter, sam.vision_encoder.layers[1]
    for adapter in (after, beside):
        torch.nn.init.normal_(adapter.up.weight, std=0.1)
    tokens = torch.randn(1, 8, 8, 48)
    attended = plain.attn(plain.layer_norm1(tokens))[0]
    middle = tokens + attended + after(attended)
    normed = plain.layer_norm2(middle)
    torch.testing.assert_close(block(tokens), middle + plain.mlp(normed) + 0.5 * beside(normed))


def test_adapters_are_about_seven_and_a_half_percent_of_the_real_sam():
    with torch.device("meta"):
        sam = SamModel(SamConfig())  # the default configuration is ViT-B's
        whole = sum(parameter.numel() for parameter in sam.parameters())
        easa = Easa(sam, Design())
    adapters = sum(parameter.numel() for name, parameter in easa.named_parameters() if ".adapter." in name)
    assert whole == pytest.approx(93.7e6, rel=0.001)
    assert adapters / whole == pytest.approx(0.075, abs=0.001)


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_changes_its_own_parts_and_no_frozen_bit(train_easa, monkeypatch, variant):
    built = []

    def build_and_remember(recipe):
        task = build_task(recipe)
        built.extend([task, copy.deepcopy(task.state_dict())])
        return task

    monkeypatch.setattr(run_module, "build_task", build_and_remember)
    saved = train_easa("run", f"model.variant={variant}", "trainer.precision=32-true").weights
    task, before = built
    changed = {name for name, tensor in task.state_dict().items() if not torch.equal(tensor, before[name])}
    assert changed <= set(saved)
    parts = ("adapter", "edge_attention", "mask_decoder", "vision_encoder", "")
    assert {next(part for part in parts if part in name) for name in changed} == {
        "decoder-only": {"mask_decoder"},
        "full-finetune": {"mask_decoder", "vision_encoder"},
        "edge-only": {"mask_decoder", "vision_encoder", "edge_attention"},
        "adapters-only": {"mask_decoder", "adapter"},
        "easa": {"mask_decoder", "adapter", "edge_attention"},
    }[variant]


def test_gradient_checkpointing_recomputes_and_changes_nothing(train_easa, monkeypatch):
    from tamperlens.detectors.easa.attention import FoldedAttention

    calls, forward = [], FoldedAttention.forward
    monkeypatch.setattr(FoldedAttention, "forward", lambda *args: calls.append(1) or forward(*args))
    plain = train_easa("plain", "data.val_limit=0")
    assert len(calls) == 6
    recomputed = train_easa("recomputed", "data.val_limit=0", "trainer.gradient_checkpointing=true")
    assert len(calls) == 6 + 12
    torch.testing.assert_close(plain.weights, recomputed.weights, rtol=0, atol=0)


def naive_edges(queries, keys, width):
    pairs = zip(queries.split(width, 1), keys.split(width, 1), strict=True)
    return torch.stack([query @ key.T / width**0.5 for query, key in pairs]).mean((0, 1)).softmax(0)


@given(st.integers(0, 99), st.sampled_from([1, 2, 8]))
def test_heads_that_shared_one_matrix_keep_their_scores(seed, heads):
    torch.manual_seed(seed)
    branch, embedding, (query, key) = EdgeAttention(16, heads), torch.randn(1, 16, 3, 3), torch.randn(2, 16, 16) / 2
    branch.load_state_dict({"query.weight": branch.widened(query), "key.weight": branch.widened(key)})
    tokens = embedding[0].flatten(1).T
    expected = naive_edges(tokens @ query.T, tokens @ key.T, 16 // heads)
    torch.testing.assert_close(branch(embedding).exp().flatten(), expected)


@given(st.integers(0, 99), st.sampled_from([1, 3, 8]), st.integers(2, 5))
def test_edge_attention_and_its_loss_match_the_naive_forms(seed, heads, grid):
    torch.manual_seed(seed)
    branch, embedding = EdgeAttention(16, heads), 3 * torch.randn(1, 16, grid, grid)
    tokens = embedding[0].flatten(1).T
    naive = naive_edges(branch.query(tokens), branch.key(tokens), 16)
    torch.testing.assert_close(branch(embedding).exp().flatten(), naive)

    mask = torch.zeros(4 * grid, 4 * grid)
    mask[seed % 5 :, : 1 + seed % 7] = 1
    band = torch.zeros_like(mask)
    for y, x in np.ndindex(*mask.shape):
        band[y, x] = (mask[max(0, y - 3) : y + 4, max(0, x - 3) : x + 4] != mask[y, x]).any()
    label = band.reshape(grid, 4, grid, 4).sum((1, 3)).flatten() / band.sum()
    divergence = sum(y * (y / p).log() for y, p in zip(label, naive, strict=True) if y > 0)
    torch.testing.assert_close(edge_loss(branch(embedding), edge_label(mask[None, None], grid, 3)), divergence)


@pytest.mark.parametrize("fill", [0.0, 1.0])
def test_a_mask_without_a_border_adds_no_edge_loss(fill):
    log_edges = EdgeAttention(16, 2)(torch.randn(1, 16, 4, 4))
    assert edge_loss(log_edges, edge_label(torch.full((1, 1, 16, 16), fill), 4, 3)) == 0


def test_the_mask_loss_weights_edited_pixels():
    logits, mask = torch.tensor([0.3, -1.2]), torch.tensor([1.0, 0.0])
    chance = logits.sigmoid()
    torch.testing.assert_close(mask_loss(logits, mask, 5), -(5 * chance[0].log() + (1 - chance[1]).log()) / 2)


def test_the_paper_recipe_has_the_papers_settings():
    recipe = load_recipe(RECIPES / "easa-paper.toml")
    assert recipe.model == {"variant": "easa", "size": 1024, "positive_weight": 5, "edge_weight": 0.2}
    assert (recipe.optimiser.name, recipe.optimiser.learning_rate, recipe.optimiser.accumulate) == ("adam", 1e-4, 8)
    assert (recipe.data.batch_size, recipe.data.forged_only, recipe.trainer.epochs) == (2, True, 30)


def test_first_use_builds_the_graph_once_and_later_uses_need_no_sam(train_easa, red_squares, tmp_path, capsys):
    train_easa("run")
    folder = tmp_path / "model"
    assert list(export_run(tmp_path / "run", folder).files) == ["trained.safetensors"]
    with ThreadPoolExecutor() as pool:
        models = list(pool.map(Model, [folder] * 3))
    assert capsys.readouterr().err.count("First use") == 1
    photo, task = load_photo(red_squares / "images/0.png"), trained_task(folder)
    image = torch.from_numpy(task.prepare(photo, np.zeros((32, 32), bool))["image"])[None]
    expected = to_heatmap(task.logits({"image": image})[0, 0].detach().numpy(), (32, 32))
    prediction = models[0].predict(photo)
    np.testing.assert_allclose(prediction.heatmap, expected, atol=0.02)
    assert 0 == prediction.layers["edges"].min() < prediction.layers["edges"].max() < 1

    script = "import sys; from tamperlens.detectors.model import Model; Model(sys.argv[1]);"
    script += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, folder], env=os.environ | {"TAMPERLENS_SAM": "gone"}, check=True)


def test_first_use_names_what_is_missing_or_wrong(train_easa, tmp_path, monkeypatch):
    train_easa("run", "trainer.steps=1")
    folder = tmp_path / "model"
    export_run(tmp_path / "run", folder)
    tiny_sam(seed=1).save_pretrained(tmp_path / "sam")
    with pytest.raises(UsageError, match="not those of facebook/sam-vit-base"):
        build(folder, tmp_path / "graph.onnx")
    (tmp_path / "sam/model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UsageError, match="SAM cannot be loaded"):
        load_sam(Card.load(folder).inputs["model"]["sam"])
    monkeypatch.setenv("TAMPERLENS_SAM", str(tmp_path / "nowhere"))
    with pytest.raises(UsageError, match="TAMPERLENS_SAM names"):
        build(folder, tmp_path / "graph.onnx")
    monkeypatch.setattr(train_extra, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"pip install '\.\[train\]'"):
        Model(folder)

"""Has the installed release train, export and calibrate a tiny model of each architecture, and packs what it wrote.

Run it at a release, as `python tests/pinned/write_release.py`, and keep the archive for good. Large tensors are
filled from one short run of signs before they are saved, so that millions of weights pack into a few hundred KB.
"""

import contextlib
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from skimage import data
from transformers import Dinov2Config, Dinov2Model, SamConfig, SamModel

import tamperlens
from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.model_folder import export_run
from tamperlens.training.recipe import load_recipe
from tamperlens.training.run import run

MODELS = {
    "fusion": '{backbone = "vit", backbone_width = 16, tokens = 64, width = 16, context_width = 16}',
    "fl-mobilevit": '{backbone = "xxs", size = 64, head_width = 8, projection_width = 8, low_level_skip = true}',
    "easa": '{sam = "sam", size = 64}',
}
RECIPE = """architecture = "{}"
model = {}
data = {{batch_size = 2, val_limit = 0}}
optimiser = {{name = "{}", learning_rate = 1e-5}}
schedule = {{name = "cosine", floor = 0.01}}
trainer = {{steps = {}, accelerator = "cpu"}}
"""
SIGNS = np.random.default_rng(0).choice(np.float32([-1, 1]), 1009)


def signs(tensor: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(np.resize(SIGNS, tensor.shape))


def make_packable(weights: dict[str, torch.Tensor]) -> None:
    for tensor in filter(torch.is_floating_point, weights.values()):
        scale = 2 ** np.round(np.log2(tensor[0].numel() ** -0.5)) if tensor.ndim > 1 else None
        tensor.copy_(scale * signs(tensor) if scale else tensor.bfloat16())


def write_backbones() -> None:
    torch.manual_seed(0)
    vision = {"hidden_size": 48, "output_channels": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "mlp_dim": 96}
    vision |= {"image_size": 128, "window_size": 3, "global_attn_indexes": [1], "num_pos_feats": 16}
    decoder = {"hidden_size": 32, "mlp_dim": 32, "num_attention_heads": 2, "iou_head_hidden_dim": 8}
    prompt = {"hidden_size": 32, "image_size": 128}
    sam = SamModel(SamConfig(vision_config=vision, mask_decoder_config=decoder, prompt_encoder_config=prompt))
    vit = Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56))
    for name, network in {"sam": sam, "vit": vit}.items():
        make_packable(network.state_dict())
        network.save_pretrained(name)


def write_photos() -> None:
    for folder in ("data/images", "data/masks", "authentic"):
        Path(folder).mkdir(parents=True)
    pixels, mask = data.coffee()[40:296, 150:406].copy(), np.zeros((256, 256), np.uint8)
    pixels[150:230, 20:110], mask[150:230, 20:110] = pixels[30:110, 133:223], 255
    for number in range(3):
        Image.fromarray(pixels).save(f"data/images/{number}.jpg", quality=85)
        Image.fromarray(mask).save(f"data/masks/{number}.png")
    for number in range(9):
        Image.fromarray(data.chelsea()[20 * number :, 30 * number :][:72, :96]).save(f"authentic/{number}.jpg")


def write_model(architecture: str) -> None:
    recipe, folder, model = Path(f"{architecture}.toml"), Path("runs", architecture), Path("models", architecture)
    optimiser = "muon" if architecture == "fusion" else "adamw"
    # The weights hardly move, so the later steps leave batch normalisation with statistics that suit them.
    for steps in (1, 30):
        recipe.write_text(RECIPE.format(architecture, MODELS[architecture], optimiser, steps))
        run(load_recipe(recipe), [Path("data")], folder)
        checkpoint = Checkpoint.load(folder / "last.pt")
        make_packable(checkpoint.weights)
        for state in checkpoint.optimiser.values():
            for moment in (each for each in state.values() if torch.is_tensor(each) and each.ndim):
                moment.copy_(2**-10 * (signs(moment) if moment.min() < 0 else 1))
        checkpoint.save(folder / "last.pt")
    export_run(folder, model)
    calibrate = ["calibrate", "authentic", "--model", model, "--false-alarm-rate", "0.1", "--workers", "1"]
    subprocess.run([sys.executable, "-m", "tamperlens", *calibrate], check=True)
    analysis = tamperlens.Analyzer(model, 0.1).analyze("data/images/0.jpg")
    heatmap = cv2.resize(analysis.heatmap, (16, 16), interpolation=cv2.INTER_AREA).astype(float).round(4).tolist()
    Path(f"{architecture}.json").write_text(json.dumps({"score": analysis.score, "heatmap": heatmap}))


if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name(f"release-{tamperlens.__version__}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_backbones()
        write_photos()
        for name in MODELS:
            write_model(name)
        with tarfile.open(archive, "w:xz", preset=9) as packed:
            for path in sorted(Path().iterdir()):
                packed.add(path)

import json
import sys

import numpy as np
import pytest
from PIL import Image

from tamperlens.cli.app import main


@pytest.fixture
def save():
    def save(path, pixels, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path, **options)
        return path

    return save


@pytest.fixture
def scene():
    """A grey textured photo with a red box, which the toy model finds, and the box's mask."""

    def scene(seed, box=None, shape=(256, 320)):
        rng = np.random.default_rng(seed)
        coarse = Image.fromarray(rng.integers(40, 200, (16, 20), np.uint8)).resize(
            shape[::-1], Image.Resampling.BICUBIC
        )
        grey = (np.asarray(coarse) + rng.normal(0, 6, shape)).clip(0, 255).astype(np.uint8)
        pixels, mask = np.dstack([grey] * 3), np.zeros(shape, np.uint8)
        if box:
            x, y, width, height = box
            pixels[y : y + height, x : x + width] = 190, 40, 40
            mask[y : y + height, x : x + width] = 255
        return pixels, mask

    return scene


@pytest.fixture
def labelled(tmp_path, save, scene):
    """An index with four forgeries, f0 to f3, and three authentic photos, a0 to a2."""
    root = tmp_path / "squares"
    lines = ["image,mask,label,group,split"]
    for i in range(4):
        pixels, mask = scene(i, (20 + 30 * i, 40, 40 + 30 * i, 40 + 30 * i))
        save(root / f"forged/f{i}.png", pixels, compress_level=1)
        save(root / f"truth/f{i}.png", mask)
        lines.append(f"forged/f{i}.png,truth/f{i}.png,1,f{i},{'val' if i % 2 else 'test'}")
    for i in range(3):
        save(root / f"real/a{i}.png", scene(10 + i)[0], compress_level=1)
        lines.append(f"real/a{i}.png,,0,a{i},test")
    (root / "index.csv").write_text("\n".join(lines))
    return root


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command in this process, on one worker unless told otherwise; gives its exit status and its output."""

    def cli(*arguments):
        workers = [] if "--workers" in arguments else ["--workers", "1"]
        monkeypatch.setattr(sys, "argv", ["tamperlens", *map(str, arguments), *workers])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, "".join(capsys.readouterr())

    return cli


@pytest.fixture
def evaluate(cli, tmp_path):
    """Gives the JSON results of `evaluate`, and what it printed."""

    def evaluate(*arguments, status=0):
        code, text = cli("evaluate", *arguments, "--json", tmp_path / "out.json")
        assert code == status, text
        return json.loads((tmp_path / "out.json").read_text())["results"], text

    return evaluate

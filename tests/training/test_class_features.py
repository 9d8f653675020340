import numpy as np
import pytest
from PIL import Image
from torch.nn import functional as F

from tamperlens.cli.plot_features import plot_features
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.photo import load_photo
from tamperlens.runtime.card import Card, checksum
from tamperlens.training.class_features import ClassFeatures, class_features, draw, in_two_dimensions
from tamperlens.training.recipe import Recipe
from tamperlens.training.registry import build_task


class Colours:
    """A task whose features are the photo's colours, at half the mask's resolution."""

    def prepare(self, photo, mask):
        return {"image": photo.stored.transpose(2, 0, 1), "mask": mask[None].astype(np.float32)}

    def features(self, batch):
        return F.avg_pool2d(batch["image"].float(), 2)


def red_patch(grey, side=16):
    pixels, mask = np.full((64, 64, 3), grey, np.uint8), np.zeros((64, 64), bool)
    mask[:side, :side] = True
    pixels[mask] = 255, 0, grey
    return pixels, mask


def test_class_means_come_from_photos_with_both_classes():
    made = [red_patch(10), red_patch(15, side=0), red_patch(20), red_patch(25, side=64), red_patch(30)]
    forgeries = [(load_photo(pixels), mask) for pixels, mask in made]
    features = class_features(Colours(), forgeries)
    assert features.untouched.tolist() == [[grey] * 3 for grey in (10, 20, 30)]
    assert features.tampered.tolist() == [[255, 0, grey] for grey in (10, 20, 30)]
    with pytest.raises(TamperlensError, match="found 2"):
        class_features(Colours(), forgeries[:4])


@pytest.mark.parametrize("method", ["tsne", "pca"])
@pytest.mark.parametrize("channels", [1, 8])
def test_classes_that_lie_apart_stay_apart(method, channels):
    noise = np.random.default_rng(0).normal(size=(2, 20, channels))
    points = in_two_dimensions(ClassFeatures(noise[0], noise[1] + 30), method)
    assert points.tampered.shape == (20, 2)
    distances = np.linalg.norm(points.tampered[:, None] - [points.untouched.mean(0), points.tampered.mean(0)], axis=2)
    assert (distances.argmin(1) == 1).all()


def test_constant_features_are_refused():
    with pytest.raises(TamperlensError, match="all alike"):
        in_two_dimensions(ClassFeatures(np.ones((5, 4)), np.ones((5, 4))), "tsne")


def test_titles_stay_text(tmp_path):
    figure = draw({r"$\run$": ClassFeatures(np.eye(2), -np.eye(2))}, r"$\set$")
    figure.savefig(tmp_path / "plot.svg")
    assert r"$\run$" in (tmp_path / "plot.svg").read_text(encoding="utf-8")


@pytest.fixture
def labelled(tmp_path):
    for folder in "images", "masks":
        (tmp_path / "set" / folder).mkdir(parents=True)
    for grey in range(0, 200, 40):
        for folder, array in zip(("images", "masks"), red_patch(grey), strict=True):
            Image.fromarray(array).save(tmp_path / "set" / folder / f"{grey}.png")
    return tmp_path / "set"


def test_the_command_plots_a_model_folder_and_names_what_it_leaves_out(tmp_path, labelled, capsys):
    model = {"backbone": "xxs", "size": 64, "head_width": 8, "low_level_skip": True}
    recipe = Recipe(architecture="fl-mobilevit", model=model, trainer={"steps": 1})
    build_task(recipe).save_trained(tmp_path)
    files = {path.name: checksum(path) for path in tmp_path.glob("*.safetensors")}
    Card("tiny", "fl-mobilevit", {}, files, {"recipe": recipe.model_dump(mode="json")}).save(tmp_path)
    (labelled / "images" / "40.png").write_bytes(b"not a photo")
    plot_features(labelled, [str(tmp_path)], tmp_path / "plots" / "features.png")
    printed = capsys.readouterr()
    assert "4 forgeries" in printed.out
    assert "40.png" in printed.err
    with Image.open(tmp_path / "plots" / "features.png") as picture:
        assert (np.ptp(np.asarray(picture.convert("RGB")), axis=2) > 100).any()


@pytest.mark.parametrize(("out", "message"), [("plot.txt", "ends in"), ("images/0.png", "is an input")])
def test_the_command_refuses_a_bad_target(labelled, out, message):
    with pytest.raises(UsageError, match=message):
        plot_features(labelled, ["fl-mobilevit"], labelled / out)

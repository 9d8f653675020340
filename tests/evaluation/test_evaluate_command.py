import json
import multiprocessing
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import f1_score

from tamperlens import Analyzer
from tamperlens.datasets.readers import read_dataset
from tamperlens.errors import UsageError
from tamperlens.evaluation import summary
from tamperlens.evaluation.degradations import Degradation
from tamperlens.evaluation.methods import Answer, ModelMethod
from tamperlens.evaluation.robustness_plot import robustness_figure
from tamperlens.evaluation.scoring import score_sample
from tamperlens.parallel import Worker
from tamperlens.photo import Photo
from tamperlens.runtime.card import Card


def values(result):
    return {key: estimate and estimate["value"] for key, estimate in result["metrics"].items()}


def truth(root, i):
    return np.asarray(Image.open(root / f"truth/f{i}.png"))


def test_it_scores_what_the_analyzer_gives_at_full_size(evaluate, labelled, toy_model):
    (result,), text = evaluate(labelled, "--model", toy_model)
    analyzer = Analyzer(toy_model)
    for i, row in enumerate(result["images"]):
        analysis = analyzer.analyze(labelled / row["path"])
        assert (row["score"], row["verdict"]) == (analysis.score, analysis.verdict)
        if row["forged"]:
            assert row["f1"] == pytest.approx(f1_score(truth(labelled, i).ravel() > 0, analysis.heatmap.ravel() > 0.5))
    assert values(result)["pixel_f1"] > 0.9
    assert [values(result)[key] for key in ("image_auc", "detection_rate", "false_alarm_rate")] == [1, 1, 0]
    assert {name: part["counts"]["forged"] for name, part in result["by_size"].items()} == {
        "0.5 to 2%": 1,
        "2 to 10%": 1,
        "10 to 30%": 2,
    }
    assert f"{values(result)['pixel_f1']:.3f}" in text


def test_authentic_images_stay_out_of_pixel_f1(evaluate, labelled, tmp_path, save):
    shutil.copytree(labelled / "truth", tmp_path / "tool")
    for i in range(3):
        save(tmp_path / f"tool/a{i}_pred.png", np.zeros((256, 320), np.uint8))
    (result,), _ = evaluate(labelled, "--predictions", tmp_path / "tool")
    assert result["metrics"]["pixel_f1"] == {"value": 1, "low": 1, "high": 1, "n": 4}
    assert result["metrics"]["image_auc"]["n"] == 7


def test_another_tools_scores_are_judged_at_the_same_false_alarm_rate(evaluate, cli, labelled, tmp_path, save):
    tool = shutil.copytree(labelled / "truth", tmp_path / "tool")
    for i in range(3):
        save(tool / f"a{i}.png", np.zeros((256, 320), np.uint8))
    rows = ["Image;Score", r"forged\f0.png;9,5", "f1;-2", "F2.PNG;-4", "a0.png;-3", "a1.png;-7", "a2.png;-8"]
    (tool / "scores.csv").write_text("\r\n".join(rows), "utf-8-sig")
    (result,), text = evaluate(labelled, "--predictions", tool, "--false-alarm-rate", "0.25", status=1)
    assert (result["matched_threshold"], values(result)["matched_detection_rate"]) == (-3, 0.5)
    assert (values(result)["detection_rate"], result["counts"]["failed"]) == (0.25, 1)
    assert "No row of scores.csv" in text
    assert "no image" not in text
    (result,), _ = evaluate(labelled, "--predictions", tool, status=1)
    assert result["metrics"]["matched_detection_rate"] is None
    for row, message in (("f3;high", "is not a number"), ("f1;0", "listed twice")):
        (tool / "scores.csv").write_text("\n".join([*rows, row]))
        status, text = cli("evaluate", labelled, "--predictions", tool)
        assert (status, message in " ".join(text.split())) == (2, True)


def test_row_order_and_workers_change_nothing(evaluate, labelled, toy_model):
    arguments = labelled, "--model", toy_model, "--degrade", "noise=20"
    (first,), _ = evaluate(*arguments)
    header, *rows = (labelled / "index.csv").read_text().splitlines()
    (labelled / "index.csv").write_text("\n".join([header, *rows[::-1]]))
    (second,), _ = evaluate(*arguments, "--workers", "2")
    assert first == second | {"images": second["images"][::-1]}


def test_a_turned_or_cropped_photo_is_scored_against_its_own_mask(evaluate, labelled, toy_model):
    degradations = [f"--degrade={each}" for each in ("none", "turn=1", "turn=2,crop=3")]
    (plain, *others), _ = evaluate(labelled, "--model", toy_model, *degradations)
    assert values(plain)["reported_f1"] > 0.8
    for other in others:
        for key in ("reported_f1", "pixel_f1", "authentic_marked"):
            assert values(other)[key] == pytest.approx(values(plain)[key], abs=0.05)


def test_one_image_is_enough(evaluate, labelled, toy_model):
    (result,), _ = evaluate(labelled, "--model", toy_model, "--split", "val", "--limit", "1")
    assert result["metrics"]["pixel_f1"]["n"] == 1
    assert result["metrics"]["pixel_f1"]["low"] is None
    assert result["metrics"]["image_auc"] is None


def test_a_failed_image_counts_as_a_wrong_answer(evaluate, labelled, toy_model):
    (labelled / "forged/f0.png").write_bytes(b"not a picture")
    (labelled / "real/a0.png").unlink()
    (result,), text = evaluate(labelled, "--model", toy_model, status=1)
    assert (result["counts"]["failed"], result["metrics"]["pixel_f1"]["n"]) == (2, 4)
    assert values(result)["pixel_f1"] <= values(result)["detection_rate"] == 0.75
    assert (values(result)["false_alarm_rate"], values(result)["image_auc"]) == pytest.approx((1 / 3, 0.5))
    assert "forged/f0.png" in text


def test_an_image_that_crashes_its_worker_costs_only_its_row(evaluate, labelled, toy_model, monkeypatch):
    call = Worker.call

    def sabotaged(worker, function, sample):
        if sample.image.name == "f1.png":
            multiprocessing.active_children()[0].kill()
        return call(worker, function, sample)

    monkeypatch.setattr(Worker, "call", sabotaged)
    (result,), _ = evaluate(labelled, "--model", toy_model, status=1)
    (row,) = (row for row in result["images"] if row["error"])
    assert row["path"] == "forged/f1.png" and "crashed" in row["error"]


def test_a_mask_of_another_size_is_named_and_counted_but_not_scored(evaluate, labelled, toy_model, save):
    save(labelled / "truth/f1.png", truth(labelled, 1)[:, :-1])
    (result,), text = evaluate(labelled, "--model", toy_model)
    assert result["counts"]["mask_problems"] == 1
    assert (result["metrics"]["pixel_f1"]["n"], result["metrics"]["detection_rate"]["n"]) == (3, 4)
    assert "f1.png is 319×256, but its image is 320×256" in text


def test_in_plain_folders_a_blank_mask_means_authentic_and_orphans_are_printed(
    evaluate, tmp_path, toy_model, save, scene
):
    for name, box in (("edited", (9, 9, 80, 80)), ("untouched", None)):
        for folder, pixels in zip(("images", "masks"), scene(0, box), strict=True):
            save(tmp_path / "set" / folder / f"{name}.png", pixels)
    save(tmp_path / "set/images/[red]\x1b.png", scene(1)[0])
    (result,), text = evaluate(tmp_path / "set", "--model", toy_model)
    assert result["counts"] == {"forged": 1, "authentic": 1, "failed": 0, "mask_problems": 0}
    assert "images/[red]\\x1b.png" in text


def test_several_models_and_sets_give_the_cross_table_calibrated_or_not(evaluate, labelled, toy_model, tmp_path):
    raw = shutil.copytree(toy_model, tmp_path / "raw")
    replace(Card.load(raw), calibration=None).save(raw)
    other = shutil.copy(labelled / "index.csv", labelled / "other.csv")
    results, text = evaluate(labelled, other, "--model", toy_model, "--model", raw, "--split", "test")
    assert [(r["dataset"], r["model"]) for r in results] == [
        (name, str(model)) for name in ("squares", "other") for model in (toy_model, raw)
    ]
    calibrated, plain = map(values, results[:2])
    assert (plain["pixel_f1"], plain["image_auc"]) == (calibrated["pixel_f1"], calibrated["image_auc"])
    assert plain["detection_rate"] is None
    assert "Pixel AUC across data sets" in text


def test_authentic_photos_are_broken_down_by_folder(evaluate, tmp_path, toy_model, save, scene):
    for name, box in (("web/1", None), ("web/2", (9, 9, 80, 80)), ("scans/1", None)):
        save(tmp_path / f"photos/{name}.jpg", scene(0, box)[0])
    (result,), _ = evaluate("--authentic", tmp_path / "photos", "--model", toy_model, "--split", "test")
    assert {kind: values(part)["false_alarm_rate"] for kind, part in result["by_kind"].items()} == {
        "scans": 0,
        "web": 0.5,
    }
    assert values(result)["authentic_inconclusive"] == 0


@pytest.mark.parametrize("form", ["ones", "deep", "npy", "npz", "half-size"])
def test_predictions_in_other_tools_forms(evaluate, labelled, tmp_path, save, form):
    folder = tmp_path / "tool"
    folder.mkdir()
    for i in range(4):
        mask = truth(labelled, i) > 0
        soft = np.where(mask, 0.6, 0.4)
        if form == "npy":
            np.save(folder / f"f{i}.npy", soft[None])
        elif form == "npz":
            np.savez(folder / f"f{i}.png.npz", map=soft)
        else:
            forms = {
                "ones": mask.astype(np.uint8),
                "deep": (soft * 65535).astype(np.uint16),
                "half-size": mask[::2, ::2],
            }
            save(folder / f"f{i}.png", forms[form])
    (result,), text = evaluate(labelled, "--predictions", folder, "--split", "val")
    assert values(result)["pixel_f1"] == pytest.approx(1, abs=0.001)
    assert ("160×128 prediction was resized to 320×256" in text) == (form == "half-size")


def test_missing_and_unfit_predictions_score_nothing(evaluate, labelled, tmp_path, save):
    folder = shutil.copytree(labelled / "truth", tmp_path / "tool")
    (folder / "f0.png").rename(folder / "stray.png")
    save(folder / "f1.png", np.dstack([truth(labelled, 1), *[np.zeros((256, 320), np.uint8)] * 2]))
    save(folder / "f2.png", truth(labelled, 2) // 255)  # 1/255 beside true 8-bit maps: faint, not a label
    (result,), text = evaluate(labelled, "--predictions", folder, status=1)
    assert (values(result)["pixel_f1"], values(result)["image_auc"]) == (0.25, None)
    assert "stray.png" in text
    assert "in colour" in text


def test_the_source_box_must_overlap_the_true_source(labelled, toy_model, save, scene, monkeypatch):
    save(labelled / "source.png", scene(0, (200, 100, 80, 80))[1])
    dataset = read_dataset(labelled)
    dataset = replace(dataset, samples=[replace(s, source_mask=labelled / "source.png") for s in dataset.samples[:4]])
    boxes = {"f0": [(200, 100, 80, 80)], "f1": [(0, 0, 8, 8), (220, 100, 80, 80)], "f2": [(240, 100, 80, 80)], "f3": []}

    class Pointer(ModelMethod):
        def answer(self, sample, photo):
            found = tuple(tuple(side * photo.width // 320 for side in box) for box in boxes[sample.image.stem])
            return Answer(np.zeros((photo.height, photo.width), np.float32), 0.0, source_boxes=found)

    monkeypatch.setattr(summary, "score_samples", lambda samples, *plan: [score_sample(*plan[:2], s) for s in samples])
    conditions = [Degradation(), Degradation.parse("resize=0.5")]
    for result in summary.evaluate([dataset], [Pointer(str(toy_model), 0.02)], conditions)["results"]:
        assert [row["source_iou"] for row in result["images"]] == pytest.approx([1, 0.6, 1 / 3, 0])
        assert values(result)["source_found"] == 0.5


def test_a_chain_is_applied_in_order_to_the_upright_photo(scene):
    seen = Degradation.parse("Resize=0.8, jpeg=75").apply(Photo(scene(0)[0], orientation=6))
    assert (seen.width, seen.height, seen.orientation) == (205, 256, 1)
    assert seen.jpeg.table[0, 0] == 8  # the standard table's 16, at quality 75
    assert Degradation.parse("jpeg=75,resize=0.8").apply(Photo(scene(0)[0])).jpeg is None


@pytest.mark.parametrize(
    ("weak", "strong"),
    [("jpeg=95", "jpeg=50"), ("webp=90", "webp=50"), ("blur=0.5", "blur=2"), ("noise=2", "noise=10")],
)
def test_a_stronger_degradation_changes_more(scene, weak, strong):
    photo = Photo(scene(0)[0])
    little, much = (
        np.std(Degradation.parse(text).apply(photo).pixels - photo.pixels.astype(float)) for text in (weak, strong)
    )
    assert 0 < little < much


@pytest.mark.parametrize("text", ["", "jpeg", "jpeg=0", "resize=80", "blur=nan", "sepia=1"])
def test_a_bad_degradation_is_refused(text):
    with pytest.raises(UsageError):
        Degradation.parse(text)


def test_the_sweep_is_plotted(evaluate, labelled, toy_model, tmp_path):
    results, _ = evaluate(
        labelled, "--model", toy_model, "--split", "val", "--limit", "1", "--plot", tmp_path / "p.png"
    )
    f1 = {result["degradation"]: values(result)["pixel_f1"] for result in results}
    assert len(f1) == 17
    assert min(f1.values()) > 0.8
    (line,) = robustness_figure(results).axes[2].lines
    assert list(line.get_ydata()) == [f1[name] for name in ("none", "resize=0.9", "resize=0.75", "resize=0.5")]
    assert Image.open(tmp_path / "p.png").width > 1000


def test_json_can_go_to_stdout(cli, labelled, toy_model):
    status, text = cli("evaluate", labelled, "--model", toy_model, "--limit", "1", "--json", "-")
    assert (status, json.loads(text)["schema"]) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--split", "train"], "its splits are test, val"),
        (["--json", "index.csv"], "ends in .json"),
        (["--plot", "truth/f0.png"], "will not be overwritten"),
        (["--false-alarm-rate", "0.0001"], "9,999 authentic photos"),
        (["--predictions", "truth", "--sweep"], "cannot be degraded"),
        (["absent"], "absent does not exist"),
    ],
)
def test_a_wrong_call_is_refused(cli, labelled, toy_model, monkeypatch, arguments, message):
    monkeypatch.chdir(labelled)
    status, text = cli("evaluate", ".", "--model", toy_model, *arguments)
    assert status == 2
    assert message in text


def test_the_sheet_shows_the_worst_case_for_each_method(cli, labelled, toy_model, tmp_path, save):
    folder = shutil.copytree(labelled / "truth", tmp_path / "tool")
    save(labelled / "truth/f2.png", 255 - truth(labelled, 2))
    out = tmp_path / "sheet.png"
    status, _ = cli(
        "compare", labelled, "--model", toy_model, "--predictions", folder, "--worst", "--rows", "1", "--out", out
    )
    sheet = np.asarray(Image.open(out).convert("L"))
    assert cli("compare", labelled, labelled, "--model", toy_model, "--worst", "--rows", "1", "--out", out)[0] == 0
    assert (status, sheet.shape) == (0, (300, 8 + 4 * 328))
    white = [(sheet[30:270, 18 + 328 * column : 318 + 328 * column] > 127).mean() for column in (1, 2, 3)]
    area = 100 * 100 / (256 * 320)
    assert white == pytest.approx([1 - area, area, area], abs=0.01)

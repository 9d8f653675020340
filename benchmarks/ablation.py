"""What each input, and the review, adds to the default model's pixel F1 on `val` forgeries. Needs the train extra.

    python benchmarks/ablation.py SET... [--model M] [--limit 130]

Inputs are withheld from the trained head, as they often are in training; nothing is trained anew. Every photo takes
one pass, through torch.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from tamperlens.datasets.readers import read_dataset
from tamperlens.detectors.fusion.inputs import BACKBONE_FILE, BackboneRunner, head_inputs
from tamperlens.detectors.fusion.train import DROPPABLE, without
from tamperlens.detectors.prediction import to_heatmap
from tamperlens.evaluation.metrics import THRESHOLD, overlap
from tamperlens.evaluation.scoring import read_truth
from tamperlens.orientation import upright
from tamperlens.photo import load_photo
from tamperlens.runtime.card import model_folder
from tamperlens.traces.maps import compute_traces
from tamperlens.training.trained import trained_task


@torch.no_grad()
def variants(head, example):
    """Yield each variant's name and logits."""
    for name in (None, *DROPPABLE):
        inputs = {key: torch.tensor(array[None]) for key, array in without(example, name).items()}
        draft = head(**inputs)
        yield f"Without the {name}" if name else "Whole", head.conclude(draft, inputs["traces"], inputs["partner"])[0]
        if not name:
            yield "The draft, before the review", draft.suspicion


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--limit", type=int, default=130, help="forgeries of each set")
    options = parser.parse_args()
    task, scores = trained_task(options.model), defaultdict(lambda: defaultdict(list))
    backbone = BackboneRunner(model_folder(options.model) / BACKBONE_FILE, task.settings.tokens, 2)
    for path in options.sets:
        for sample in [sample for sample in read_dataset(path, "val").shuffled() if sample.forged][: options.limit]:
            photo = load_photo(sample.image)
            if (truth := read_truth(sample, photo).mask) is None:
                continue
            example = head_inputs(photo.stored, compute_traces(photo, 2), backbone(photo.stored))
            for name, logits in variants(task.head, example):
                heatmap = to_heatmap(logits[0, 0].numpy(), 2 * np.array(example["grain"].shape))
                found = upright(heatmap[: photo.stored.shape[0], : photo.stored.shape[1]], photo.orientation)
                scores[name][path.name].append(overlap(found > THRESHOLD, truth)["f1"])
    print("| |", " | ".join(f"{name} ({len(values)})" for name, values in scores["Whole"].items()), "|")
    for name, sets in scores.items():
        print(f"| {name} |", " | ".join(f"{np.mean(values):.3f}" for values in sets.values()), "|")


if __name__ == "__main__":
    main()

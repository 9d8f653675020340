from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tamperlens.datasets.readers import read_dataset
from tamperlens.datasets.sample import Sample
from tamperlens.datasets.splits import assign_splits, find_leaks
from tamperlens.errors import UsageError

SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}


def sample(name, group, *donors, forged=True, split=None):
    return Sample(Path(str(name)), None, forged, str(group), split, tuple(map(str, donors)))


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=40), st.integers(0, 99))
def test_neither_source_of_a_splice_crosses_splits(splices, seed):
    samples = [sample(i, i, forged=False) for i in range(34)] + [sample(pair, *pair) for pair in splices]
    assigned = assign_splits(samples, SHARES, seed)
    homes = {one.group: one.split for one in assigned[:34]}
    assert all({homes[source] for source in one.sources} == {one.split} for one in assigned)
    assert set(homes.values()) == set(SHARES)
    assert find_leaks(assigned) == []
    assert assign_splits(samples[::-1], SHARES, seed) == assigned[::-1]


def test_both_classes_get_their_shares_and_the_seed_matters():
    samples = [sample(i, i // 2 if i < 100 else i, forged=i < 100) for i in range(400)]
    assigned = assign_splits(samples, SHARES)
    assert Counter((one.split, one.forged) for one in assigned) == {
        (name, forged): round(share * count)
        for name, share in SHARES.items()
        for forged, count in ((True, 100), (False, 300))
    }
    assert assign_splits(samples, SHARES, seed=1) != assigned


def test_too_few_source_photos_are_refused():
    with pytest.raises(UsageError, match="this set has 2"):
        assign_splits([sample(0, "a", "b"), sample(1, "b"), sample(2, "c")], SHARES)


def test_a_donor_in_another_split_is_a_leak():
    (leak,) = find_leaks([sample(0, "host", "donor", split="train"), sample(1, "donor", split="test")])
    assert leak.source == "donor"


def test_a_disguised_copy_is_reported_and_a_new_split_keeps_it_with_its_original(cli, labelled, tmp_path, save):
    assert cli("split", labelled, "--check")[0] == 0
    save(
        labelled / "copy.jpg", np.asarray(Image.open(labelled / "real/a0.png").resize((200, 160)))[:, ::-1], quality=60
    )
    with (labelled / "index.csv").open("a") as index:
        index.write("\ncopy.jpg,,0,other,val")
    status, text = cli("split", labelled, "--check")
    assert status == 1
    assert "real/a0.png (test) and copy.jpg (val)" in text
    assert cli("split", labelled, "--check", "--no-content")[0] == 0

    out = tmp_path / "splits/new.csv"
    assert cli("split", labelled, "--out", out, "--val", 0.3, "--test", 0.3)[0] == 0
    samples = {one.image.name: one for one in read_dataset(out).samples}
    assert samples["copy.jpg"].split == samples["a0.png"].split
    assert samples["f0.png"].mask.samefile(labelled / "truth/f0.png")
    assert cli("split", out, "--check")[0] == 0


def test_an_existing_index_is_never_overwritten(cli, labelled):
    before = (labelled / "index.csv").read_text()
    assert cli("split", labelled, "--out", labelled / "index.csv")[0] == 2
    assert (labelled / "index.csv").read_text() == before

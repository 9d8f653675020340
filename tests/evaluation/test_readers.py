import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tamperlens.datasets.index import write_index
from tamperlens.datasets.masks import read_mask
from tamperlens.datasets.readers import read_authentic, read_dataset
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.photo import Photo

MASK = np.zeros((32, 48), bool)
MASK[:16, 16:32] = True
GREY = MASK * np.uint8(255)
PHOTO = Photo(np.zeros((32, 48, 3), np.uint8))
RED_AND_GREEN = np.where(MASK[..., None], np.uint8([0, 200, 0]), np.uint8([200, 0, 0]))


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def described(dataset):
    return {s.image.name: (s.mask and s.mask.name, s.forged, s.group) for s in dataset.samples}


def test_casia1_pairs_corrected_names_although_serial_numbers_repeat(tmp_path):
    pairs = {
        "Sp_S_NNN_C_txt0001_txt0001_0001": "Sp_S_NNN_C_txt0001_txt0001_0001",
        "Sp_S_NNN_R_txt0001_txt0001_0001": "Sp_S_NNN_R_txt0001_txt0001_0001",
        "Sp_S_NNN_R_arc0003_arc0004_0001": "Sp_D_NNN_R_arc0003_arc0004_0001",
        "Sp_D_NNN_A_nat0019_cha0039.0320": "Sp_D_NNN_A_cha0039_nat0019_0320",
    }
    touch(tmp_path, "Au/Au_nat_0019.jpg", "Sp/Sp_D_NRN_A_sec0011_cha0011_0542.jpg", "gt/Sp_D_NNN_A_a_b_0999_gt.png")
    touch(tmp_path, *(f"Sp/{name}.jpg" for name in pairs), *(f"gt/Sp/{name}_gt.png" for name in pairs.values()))
    dataset = read_dataset(tmp_path)
    samples = {sample.image.stem: sample for sample in dataset.samples}
    assert {name: samples[name].mask.stem[:-3] for name in pairs} == pairs
    assert samples["Sp_D_NRN_A_sec0011_cha0011_0542"].mask is None
    assert samples["Sp_D_NNN_A_nat0019_cha0039.0320"].sources == {samples["Au_nat_0019"].group, "cha0039"}
    assert [path.name for path in dataset.orphans] == ["Sp_D_NNN_A_a_b_0999_gt.png"]


@pytest.mark.parametrize(
    ("layout", "files", "expected"),
    [
        (
            "CASIA",
            "Au/Au_ani_00018.jpg Au/Thumbs.db Tp/Tp_D_CND_M_N_ani00018_sec00096_00138.tif "
            "Groundtruth/Tp_D_CND_S_N_ani00018_sec00096_00138_gt.png",
            {
                "Au_ani_00018.jpg": (None, False, "ani00018"),
                "Tp_D_CND_M_N_ani00018_sec00096_00138.tif": (
                    "Tp_D_CND_S_N_ani00018_sec00096_00138_gt.png",
                    True,
                    "ani00018",
                ),
            },
        ),
        (
            "Columbia",
            "4cam_auth/g3_02_sub_01.tif 4cam_auth/edgemask/g3_02_sub_01_edgemask.jpg 4cam_splc/x.tif "
            "4cam_splc/edgemask/x_edgemask.jpg 4cam_splc/edgemask/x_edgemask_3.jpg",
            {"g3_02_sub_01.tif": (None, False, "g3_02"), "x.tif": ("x_edgemask.jpg", True, "x")},
        ),
        (
            "COVERAGE",
            "image/1.tif image/1t.tif mask/1copy.tif mask/1paste.tif mask/1forged.tif",
            {"1.tif": (None, False, "cov1"), "1t.tif": ("1forged.tif", True, "cov1")},
        ),
        (
            "IMD2020",
            "1a1ogs/1a1ogs_orig.jpg 1a1ogs/c8t_0.png 1a1ogs/c8t_0_mask.png",
            {"1a1ogs_orig.jpg": (None, False, "1a1ogs"), "c8t_0.png": ("c8t_0_mask.png", True, "1a1ogs")},
        ),
        (
            "DEFACTO",
            "splicing/splicing_1_img/img/0_071.tif splicing/splicing_1_annotations/probe_mask/0_071.jpg "
            "splicing/splicing_1_annotations/donor_mask/0_071.tif",
            {"0_071.tif": ("0_071.jpg", True, "071")},
        ),
    ],
)
def test_public_layouts(tmp_path, layout, files, expected):
    touch(tmp_path, *files.split())
    dataset = read_dataset(tmp_path)
    assert (dataset.layout, described(dataset), dataset.orphans) == (layout, expected, ())
    sources = [sample.source_mask.name for sample in dataset.samples if sample.source_mask]
    assert sources == (["1copy.tif"] if layout == "COVERAGE" else [])


def test_cocoglide_follows_its_table(tmp_path):
    touch(tmp_path, "real/teddy bear_56.png", "fake/glide_56_up.png", "mask/teddy bear_56_mask.png")
    (tmp_path / "table.csv").write_text(
        "real,fake,mask,prompt\nreal/teddy bear_56.png,fake/glide_56_up.png,mask/teddy bear_56_mask.png,teddy bear"
    )
    assert described(read_dataset(tmp_path)) == {
        "glide_56_up.png": ("teddy bear_56_mask.png", True, "56"),
        "teddy bear_56.png": (None, False, "56"),
    }


def test_nist16_masks_are_black_where_edited(tmp_path, save):
    save(tmp_path / "reference/manipulation/mask/m.png", 255 - GREY)
    (tmp_path / "reference/manipulation/NC2016-manipulation-ref.csv").write_text(
        "TaskID|ProbeFileName|ProbeMaskFileName|IsTarget|BaseFileName\n"
        "manipulation|probe/1.jpg|reference/manipulation/mask/m.png|Y|world/2.jpg\nmanipulation|probe/2.jpg||N|\n"
    )
    dataset = read_dataset(tmp_path)
    assert described(dataset) == {"1.jpg": ("m.png", True, "2"), "2.jpg": (None, False, "2")}
    assert np.array_equal(dataset.load_mask(dataset.samples[0], PHOTO), MASK)


def test_red_and_green_masks_keep_their_meaning_in_every_index(tmp_path, save):
    root = tmp_path / "columbia"
    touch(root, "4cam_splc/x.tif")
    save(root / "4cam_splc/edgemask/x_edgemask.jpg", RED_AND_GREEN, quality=95)
    write_index(tmp_path / "elsewhere.csv", read_dataset(root).samples)
    (root / "index.csv").write_text("image,mask,label\n4cam_splc/x.tif,4cam_splc/edgemask/x_edgemask.jpg,1")
    for path in (root, root / "index.csv", tmp_path / "elsewhere.csv"):
        dataset = read_dataset(path)
        assert (dataset.load_mask(dataset.samples[0], PHOTO) == MASK).mean() > 0.99


def test_a_red_and_green_mask_of_unknown_meaning_is_not_read_as_grey(tmp_path, save):
    with pytest.raises(TamperlensError, match="mask_colour"):
        read_mask(save(tmp_path / "m.png", RED_AND_GREEN), "white", PHOTO)
    specked = RED_AND_GREEN.copy()
    specked[0, :2] = 0
    with pytest.raises(TamperlensError, match="mask_colour"):
        read_mask(save(tmp_path / "specked.png", specked), "white", PHOTO)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("bits.png", MASK),
        ("ones.png", MASK.astype(np.uint8)),
        ("instances.png", MASK * np.arange(1, 49, dtype=np.uint8).clip(max=20) // np.uint8(16) * np.uint8(3)),
        ("deep.png", MASK * np.uint16(65535)),
        ("float.tif", MASK.astype(np.float32)),
        ("lossy.jpg", GREY),
        ("red.png", MASK[..., None] * np.uint8([128, 0, 0])),
        ("opaque.png", np.dstack([GREY] * 3 + [np.full_like(GREY, 255)])),
        ("white-on-clear.png", np.dstack([np.full_like(GREY, 255)] * 3 + [GREY])),
        ("black-on-clear.png", np.dstack([np.zeros_like(GREY)] * 3 + [GREY])),
    ],
)
def test_masks_as_tools_save_them(tmp_path, save, name, pixels):
    assert np.array_equal(read_mask(save(tmp_path / name, pixels), "white", PHOTO), MASK)


def test_a_mask_for_a_turned_photo_may_be_upright_or_as_stored(tmp_path, save):
    photo, turned = Photo(PHOTO.stored, orientation=6), np.rot90(MASK, -1)
    exif = Image.Exif()
    exif[0x0112] = 6
    for path in (
        save(tmp_path / "a.png", turned),
        save(tmp_path / "b.png", GREY),
        save(tmp_path / "c.png", GREY, exif=exif),
    ):
        assert np.array_equal(read_mask(path, "white", photo), turned)


def test_a_mask_with_swapped_axes_is_refused(tmp_path, save):
    with pytest.raises(TamperlensError, match="32×48, but its image is 48×32"):
        read_mask(save(tmp_path / "m.png", GREY.T), "white", PHOTO)


def test_folders_pair_by_name_and_list_orphans(tmp_path):
    touch(tmp_path / "Images", "1.jpg", "10.jpg", "2.JPG", "a/x.jpg", "b/x.jpg", "twin.jpg", "twin.png", "._1.jpg")
    touch(tmp_path / "masks", "0.png", "10_gt.png", "2.jpg.png", "a/x.png", "b/X_mask.png", "twin.png")
    touch(tmp_path, "authentic/fine.jpg")
    dataset = read_dataset(tmp_path)
    assert {dataset.relative(s.image): s.mask and dataset.relative(s.mask) for s in dataset.samples} == {
        "Images/10.jpg": "masks/10_gt.png",
        "Images/2.JPG": "masks/2.jpg.png",
        "Images/a/x.jpg": "masks/a/x.png",
        "Images/b/x.jpg": "masks/b/X_mask.png",
        "authentic/fine.jpg": None,
    }
    assert {path.name for path in dataset.orphans} == {"1.jpg", "0.png", "twin.jpg", "twin.png"}


def test_split_folders(tmp_path):
    touch(tmp_path, "train/images/a.jpg", "train/masks/a.png", "val/images/a.jpg", "val/masks/a.png")
    assert [sample.mask for sample in read_dataset(tmp_path, "val").samples] == [tmp_path / "val/masks/a.png"]
    with pytest.raises(UsageError, match="its splits are train, val"):
        read_dataset(tmp_path, "test")


def test_an_index_from_a_windows_spreadsheet_reads_like_a_clean_one(labelled):
    text = (labelled / "index.csv").read_text().replace(",", ";").replace("/", "\\").replace("\n", "\r\n")
    (labelled / "excel.csv").write_bytes(text.replace("image;", "Image;").replace(";1;", ";TRUE;").encode("utf-8-sig"))
    assert read_dataset(labelled / "excel.csv").samples == read_dataset(labelled).samples


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,mask\na,b", "no `image` column"),
        ("image,label\na,maybe", "row 2: the label is 'maybe'"),
        ("image,label\na,1\na,0", "row 3: a is listed twice"),
        ("image,label\n,1", "blank"),
        ("image,mask\n", "No labelled photos"),
        ("image\na", "neither a `mask` nor a `label`"),
    ],
)
def test_a_bad_index_names_its_fault(tmp_path, text, message):
    (tmp_path / "index.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_dataset(tmp_path)


def test_a_plain_folder_is_authentic_only_when_the_caller_says_so(tmp_path):
    touch(tmp_path, "web/deep/a.jpg", "b.jpg")
    with pytest.raises(UsageError, match="--authentic"):
        read_dataset(tmp_path)
    assert [sample.kind for sample in read_authentic(tmp_path).samples] == [None, "web"]


def test_a_subsample_is_seeded_balanced_and_blind_to_row_order(tmp_path):
    rows = [f"{i}.jpg,{int(i < 30)}" for i in range(100)]
    picks = []
    for order, seed in ((rows, 0), (rows[::-1], 0), (rows, 1)):
        (tmp_path / "index.csv").write_text("\n".join(["image,label", *order]))
        picks.append(set(read_dataset(tmp_path).subsample(10, seed).samples))
    assert picks[0] == picks[1] != picks[2]
    assert [(len(pick), sum(sample.forged for sample in pick)) for pick in picks] == [(10, 3)] * 3


@pytest.mark.parametrize("name", ["casia1", "columbia", "coverage", "cocoglide"])
def test_the_real_sets_names_pair_as_their_indexes_say(shared, tmp_path, name):
    expected = read_dataset(shared / "data/bundled/bench" / name / "index.csv")
    files = [expected.relative(file) for sample in expected.samples for file in (sample.image, sample.mask) if file]
    touch(tmp_path, *files)
    if name == "cocoglide":
        real = {sample.group: expected.relative(sample.image) for sample in expected.samples if not sample.forged}
        rows = [f"{real[s.group]},fake/{s.image.name},{Path('mask', s.mask.name)}" for s in expected.samples if s.mask]
        (tmp_path / "table.csv").write_text("\n".join(["real,fake,mask", *rows]))
    assert described(read_dataset(tmp_path)) == described(expected)


def test_a_written_index_holds_no_formula(tmp_path):
    (tmp_path / "index.csv").write_text("image,label,group,donors\n=a.jpg,1,=x,@y\nb.jpg,0,@y,")
    write_index(tmp_path / "new.csv", read_dataset(tmp_path).samples)
    assert not re.search("(^|,)[=@]", (tmp_path / "new.csv").read_text(), re.M)
    first, second = read_dataset(tmp_path / "new.csv").samples
    assert (first.image, first.donors) == (tmp_path / "=a.jpg", (second.group,))


def test_casia_masks_are_known_by_their_folder_too(tmp_path):
    touch(tmp_path, "Tp/Tp_S_NNN_S_N_ani00018_ani00018_00138.jpg", "Gt/Tp_S_NNN_S_N_ani00018_ani00018_00138.png")
    assert [sample.mask.parent.name for sample in read_dataset(tmp_path).samples] == ["Gt"]

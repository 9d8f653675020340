import itertools
import os
import sys
from pathlib import Path

import pytest

from tamperlens.archive.folder import picture_paths, read_results
from tamperlens.archive.store import STORE, Origin, open_store
from tamperlens.results import Result


def store_card(folder, card):
    """Stores the one photo of a card, as a scan does unless it is done. Its pictures hold the card's name."""
    with open_store(folder) as store:
        if not any(row.sha256 == card and store.has_pictures(row) for row in store.current("a.jpg")):
            record = Result(path="a.jpg", sha256=card, status="ok").to_dict()
            store.add(record, [card.encode()] * 2, Origin("/card/a.jpg", finished=True), [(None, None)])


def cards(folder):
    """Oldest first: each row's card, if its pictures are that card's too."""
    homes = [*sorted(folder.glob("history/*")), folder]
    rows = [(home, row) for home in homes for row in read_results(home)]
    assert all((home / name).read_text() == row["sha256"] for home, row in rows for name in picture_paths(row))
    return [row["sha256"] for _, row in rows]


def dies_storing(folder, step):
    """Whether a process that stores the second card reached its `step`th call on the file system, and died there."""
    if not (child := os.fork()):
        steps = itertools.count()
        sys.addaudithook(lambda event, _: event.startswith(("open", "os.")) and next(steps) == step and os._exit(9))
        try:
            store_card(folder, "second")
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_run_may_die_between_any_two_writes():
    for step in itertools.count():
        store_card(folder := Path(str(step)), "first")
        if not dies_storing(folder, step):
            break
        store_card(folder, "second")
        assert cards(folder) == ["first", "second"] and not list(folder.rglob("*.part"))
    assert step > 20


def test_a_lost_store_is_rebuilt_with_its_history():
    for card in ("first", "second", "first"):
        store_card(Path("out"), card)
    Path("out", STORE).unlink()
    store_card(Path("out"), "third")
    assert cards(Path("out")) == ["first", "second", "first", "third"]

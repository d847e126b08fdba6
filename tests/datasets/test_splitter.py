import random
from collections import Counter, defaultdict
from itertools import product

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from scen.datasets.rows import Row
from scen.datasets.splitting import splitter
from scen.datasets.splitting.saved import SavedSplit
from scen.errors import ScenError
from scen.store.store import sha256

FRESH = SavedSplit()
HELD_OUT = ("val", "test")


def row(name, state, object_, group="", content=None):
    return Row(name, (f"s{state}", f"o{object_}"), None, group, content=sha256((content or name).encode()))


def split_rows(rows, saved, held_out):
    return splitter.split_rows(rows, saved, saved.of_contents(rows, {}, by_path=True), held_out)


def full_grid(size, images):
    return [row(str(cell), *cell[:2]) for cell in product(range(size), range(size), range(images))]


@st.composite
def datasets(draw):
    """Rows with thin pairs, copies, conflicting labels and, often, groups."""
    generator = random.Random(draw(st.integers(0, 2**32)))
    states, objects, size = draw(st.integers(2, 7)), draw(st.integers(2, 7)), draw(st.integers(40, 200))
    groups = draw(st.sampled_from([0, 25, 80]))
    return [
        row(
            f"{number}.jpg",
            min(generator.randrange(states), generator.randrange(states + 2)),
            generator.randrange(objects),
            group=str(generator.randrange(groups)) if groups and generator.random() < 0.9 else "",
            content=f"{generator.randrange(size)}.jpg" if generator.random() < 0.03 else None,
        )
        for number in range(size)
    ]


def split_or_discard(rows, saved=FRESH):
    try:
        return split_rows(rows, saved, HELD_OUT)
    except ScenError:
        assume(False)


def pairs(rows, split):
    return {row.pair for row in rows if row.split == split}


def assert_sound(rows):
    seen = pairs(rows, "train")
    for split in HELD_OUT:
        assert pairs(rows, split) & seen
        assert pairs(rows, split) - seen
    assert not (pairs(rows, "val") & pairs(rows, "test")) - seen
    sides = defaultdict(set)
    for row in rows:
        sides[row.content].add(row.split)
        sides[row.group or row.content].add(row.split)
    assert all(len(splits) == 1 for splits in sides.values())
    assert {word for row in rows for word in row.pair} == {word for pair in seen for word in pair}


@given(datasets())
def test_a_split_shows_every_word_and_keeps_groups_and_copies_together(rows):
    kept = split_or_discard(rows).rows
    assert_sound(kept)
    assert {word for pair in pairs(kept, "train") for word in pair} == {
        word for row in rows for word in row.pair
    }


@given(datasets())
def test_a_split_depends_on_neither_row_order_nor_an_earlier_staging(rows):
    first = split_or_discard(rows)
    for again in (split_rows(rows[::-1], FRESH, HELD_OUT), split_rows(rows, first.saved, HELD_OUT)):
        assert (sorted(again.rows), again.saved) == (sorted(first.rows), first.saved)


@given(datasets(), st.floats(0.5, 0.95))
def test_more_images_move_no_earlier_image_and_make_no_pair_seen_or_unseen(rows, share):
    before = split_or_discard(rows[: int(share * len(rows))])
    after = split_or_discard(rows, before.saved)
    assert_sound(after.rows)
    splits = {row.image: row.split for row in after.rows}
    assert all(splits.get(row.image, row.split) == row.split for row in before.rows)
    assert pairs(before.rows, "train") <= pairs(after.rows, "train")
    for split, other in (HELD_OUT, HELD_OUT[::-1]):
        unseen = pairs(before.rows, split) - pairs(before.rows, "train")
        assert not unseen & (pairs(after.rows, "train") | pairs(after.rows, other))
    assert sorted(split_rows(rows, after.saved, HELD_OUT).rows) == sorted(after.rows)


@given(st.integers(3, 8), st.integers(3, 6))
def test_independent_images_are_always_split_and_none_is_lost(size, images):
    kept = split_rows(full_grid(size, images), FRESH, HELD_OUT).rows
    assert_sound(kept)
    assert len(kept) == size * size * images


def test_the_shares_are_those_of_the_manual():
    kept = split_rows(full_grid(10, 20), FRESH, HELD_OUT).rows
    assert [len(pairs(kept, split) - pairs(kept, "train")) for split in HELD_OUT] == [9, 9]
    assert Counter(row.split for row in kept) == pytest.approx(
        {"train": 1333, "val": 333, "test": 333}, abs=25
    )


@given(st.floats(0, 2), st.integers(8, 30), st.integers(600, 2000))
def test_training_keeps_about_two_thirds_whatever_the_tail(tail, words, size):
    generator = random.Random(size)
    weights = [rank**-tail for rank in range(1, words + 1)]
    rows = [row(str(number), *generator.choices(range(words), weights, k=2)) for number in range(size)]
    kept = split_rows(rows, FRESH, HELD_OUT).rows
    assert len(kept) == size
    assert 0.62 < sum(row.split == "train" for row in kept) / size < 0.78
    for split in HELD_OUT:
        unseen = pairs(kept, split) - pairs(kept, "train")
        assert len(unseen) >= 4
        assert sum(row.pair in unseen for row in kept) >= 0.04 * size


def test_a_new_link_to_training_takes_an_image_out_of_test():
    rows = [row._replace(group=row.image) for row in full_grid(3, 6)]
    before = split_rows(rows, FRESH, HELD_OUT)
    train, test = (next(row for row in before.rows if row.split == split) for split in ("train", "test"))
    link = train._replace(image="copy", split=None, group=test.group)
    after = split_rows([*rows, link], before.saved, HELD_OUT)
    assert set(after.rows) == set(before.rows) - {test} | {link._replace(split="train")}


def test_features_of_the_same_images_get_the_same_split():
    rows = full_grid(4, 5)
    images = split_rows(rows, FRESH, HELD_OUT)
    rows = [row._replace(content=sha256(row.content.encode())) for row in rows]
    features = split_rows(rows, images.saved, HELD_OUT)
    assert {row[:3] for row in features.rows} == {row[:3] for row in images.rows}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([row(f"{n}", n % 3, n % 3) for n in range(30)], "unseen pair. A pair can be held out only if"),
        (full_grid(4, 1), "val would have no image of a seen pair"),
        ([row._replace(group="one") for row in full_grid(4, 5)], "from more groups"),
    ],
)
def test_the_reason_is_given_when_no_split_exists(rows, message):
    with pytest.raises(ScenError, match=message):
        split_rows(rows, FRESH, HELD_OUT)


def test_renaming_a_word_moves_no_image():
    rows = full_grid(5, 6)
    before, saved = split_rows(rows, FRESH, HELD_OUT)
    swapped = {"s0": "s1", "s1": "s0", "s2": "new"}
    renamed = [each._replace(pair=(swapped.get(each.pair[0], each.pair[0]), each.pair[1])) for each in rows]
    after, _ = split_rows(renamed, saved, HELD_OUT)
    assert {each.image: each.split for each in after} == {each.image: each.split for each in before}
    assert_sound(after)


def test_another_pair_is_held_out_when_the_unseen_ones_are_gone():
    before, saved = split_rows(full_grid(4, 6), FRESH, HELD_OUT)
    rows = [each._replace(split=None) for each in before if each.pair in pairs(before, "train")]
    after, _ = split_rows(rows, saved, HELD_OUT)
    assert_sound(after)
    assert len(after) == len(rows)
    assert {each for each in after if each.split == "train"} < set(before)

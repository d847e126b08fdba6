"""The three benchmarks of the SCEN paper, known by their pair lists."""

from scen.datasets.dataset import Dataset
from scen.datasets.rows import PairLists
from scen.pairs import SPLITS
from scen.records import Record, digest


class Benchmark(Record):
    """SCEN's published test figures: closed world, frozen ResNet-18, percent."""

    name: str
    auc: float
    hm: float
    seen: float
    unseen: float


MIT_STATES = Benchmark(name="MIT-States", auc=5.3, hm=18.4, seen=29.9, unseen=25.2)
UT_ZAPPOS = Benchmark(name="UT-Zappos", auc=32.0, hm=47.8, seen=63.5, unseen=63.1)
# The corrected release, as later papers report it. The paper's own figures are for one that it replaced.
CGQA = Benchmark(name="C-GQA", auc=2.9, hm=12.4, seen=28.9, unseen=12.1)

_BY_DIGEST = {"45a35d5581ff1b42": UT_ZAPPOS, "df4d556b7a4217f3": CGQA}
_BY_COUNTS = {(115, 245, 1262): MIT_STATES}  # States, objects and training pairs.


def recognise(dataset: Dataset) -> Benchmark | None:
    names = dataset.vocabulary.names
    lists: PairLists = {split: set(map(names, ids)) for split, ids in dataset.pairs.items()}
    return identify(lists | {"train": set(map(names, dataset.vocabulary.seen))})


def identify(lists: PairLists) -> Benchmark | None:
    pairs = set().union(*lists.values())
    counts = len({state for state, _ in pairs}), len({name for _, name in pairs}), len(lists.get("train", ()))
    return _BY_DIGEST.get(digest([sorted(lists.get(split, ())) for split in SPLITS])) or _BY_COUNTS.get(
        counts
    )

"""Whether a candidate may replace the model in production, and why."""

import math
from collections import Counter
from typing import NamedTuple

from scen.datasets.dataset import Dataset, read_partial, read_samples
from scen.datasets.findings import THIN_IMAGES
from scen.datasets.rows import examples
from scen.errors import DamagedFileError
from scen.pairs import SPLITS, Vocabulary
from scen.records import Record, digest
from scen.results.verdicts import Gain, Verdict, judge
from scen.runs.run import Run
from scen.store.store import Manifest, Store

FOLDER = "gate"
_LARGEST_HIDDEN_LOSS = 20  # Points. An interval that reaches further down has too few photos behind it.


class Contest(Record):
    """Two held-out runs to compare, by the keys of their frozen manifests."""

    candidate: str
    current: str
    method: str | None  # The user's own code, if they have named it.
    code: str

    @property
    def key(self) -> str:
        return f"{FOLDER}/tallies/{digest(self)}.json"


class Tally(Manifest):
    """How many of the shared photos were named rightly, and by whom."""

    photos: int = 0
    both: int = 0
    only_candidate: int = 0
    only_current: int = 0
    unfair: str | None = None  # Why nothing was counted.

    @property
    def gain(self) -> Gain:
        """In points of accuracy, with Agresti and Min's 95% interval for paired shares."""
        won, lost, total = self.only_candidate + 0.5, self.only_current + 0.5, self.photos + 2
        margin = 1.96 * math.sqrt(won + lost - (won - lost) ** 2 / total) / total
        judged = judge(100 * (won - lost) / total, 100 * margin, covers_seeds=True)  # Of these very models.
        return judged._replace(value=100 * (won - lost) / self.photos)


class Ruling(NamedTuple):
    passes: bool
    why: str


def rule_on_words(store: Store, candidate: Vocabulary, current: Run) -> Ruling | None:
    """A refusal if the candidate could no longer give some of today's answers.

    A word of very few images may go, or a typing mistake could never be mended.
    """
    if not (dataset := store.read(current.plan.dataset.key, Dataset)):
        raise DamagedFileError(f"The store has lost {current.plan.dataset.key}.")
    pairs = Counter(pair for split in SPLITS for pair in read_samples(store, dataset, split).pairs.tolist())
    partial, lost = read_partial(store, dataset), []
    for part, kept in enumerate((candidate.states, candidate.objects)):
        images = Counter(word for row in partial for word in (row.states, row.objects)[part])
        for pair, count in pairs.items():
            images[dataset.vocabulary.names(pair)[part]] += count
        known = (current.vocabulary.states, current.vocabulary.objects)[part]
        lost += [word for word in set(known) - set(kept) if images[word] >= THIN_IMAGES]
    return Ruling(False, f"It lacks words that {current.run_id} knows: {examples(lost)}.") if lost else None


def rule_on_photos(tally: Tally, current_id: str) -> Ruling:
    if tally.unfair:
        return Ruling(False, f"There is no fair comparison with {current_id}. {tally.unfair}")
    gain = tally.gain
    new, old = (100 * (tally.both + own) / tally.photos for own in (tally.only_candidate, tally.only_current))
    figures = (
        f"{new:.1f}% right against {old:.1f}%, on {tally.photos:,} validation photos that neither held-out "
        f"run trained on ({gain.text} points, 95% interval {gain.interval})."
    )
    if gain.verdict == Verdict.WORSE:
        return Ruling(False, f"It is clearly worse than {current_id}: {figures}")
    if (gain.low or 0) < -_LARGEST_HIDDEN_LOSS:
        return Ruling(False, f"There are too few photos for a fair comparison with {current_id}: {figures}")
    relation = "is better than" if gain.verdict == Verdict.BETTER else "shows no clear difference from"
    return Ruling(True, f"It {relation} {current_id}: {figures}")

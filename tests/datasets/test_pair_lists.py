import pytest

from scen.datasets.labels.pair_lists import read_pair_list
from scen.errors import ScenError
from scen.pairs import Vocabulary
from tests.datasets.builders import write

VOCABULARY = Vocabulary(states=("dark", "dark red", "red"), objects=("apple", "red wine", "wine"), seen=(0,))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pairs.txt", "\ufeffred red wine\r\n\r\nDark Red\tapple\r\nred red wine"),
        ("pairs.csv", "Allowed\nobj;attr\nred wine;red\nAPPLE;dark red\n"),
    ],
)
def test_lines_and_tables_give_sorted_ids(tmp_path, name, text):
    assert read_pair_list(str(write(tmp_path / name, text.encode())), VOCABULARY) == [3, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("red apple\ndark red aple", "row 2: the dataset has no object '(red )?aple'"),
        ("rde apple", "row 1: the dataset has no state 'rde'.*Nearest: red"),
        ("dark red wine", "row 1: cannot tell the state from the object in 'dark red wine'"),
        ("apple", "row 1: cannot tell"),
        ("\n", "lists no pairs"),
    ],
)
def test_unknown_or_unclear_words_are_refused(tmp_path, text, message):
    with pytest.raises(ScenError, match=message):
        read_pair_list(str(write(tmp_path / "pairs.txt", text.encode())), VOCABULARY)

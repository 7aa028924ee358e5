"""The journal gives the next daemon a state that was committed, or says why it cannot."""

import json
from pathlib import Path
from random import Random

import pytest
from pydantic.json_schema import models_json_schema

from fakes import RegisterFile
from nvbridge.journal import file
from nvbridge.journal.file import FileJournal, JournalError
from nvbridge.journal.records import FORMAT, KINDS, FabricRecord


class Bench:
    def __init__(self, folder):
        self.path, self.card = folder / "journal", RegisterFile().card.target
        self.journal = FileJournal(self.path, lambda: {0: self.card})
        self.states, self._random = [{}], Random(1)

    def change(self):
        """Commit a few random records and removals."""
        state = dict(self.states[-1])
        for key in self._random.sample(range(8), 3):
            record = FabricRecord(generation=len(self.states), last_cntlids={})
            state[key] = record if key not in state or self._random.random() < 0.7 else None
            self.journal.note(FabricRecord, key, lambda record=state[key]: record)
        self.journal.commit()
        self.states.append({key: record for key, record in state.items() if record})

    def inherited(self):
        self.journal = FileJournal(self.path, lambda: {0: self.card})
        snapshot = self.journal.inherit()
        return snapshot and snapshot.of(FabricRecord)


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    for _ in range(3):
        bench.change()
    return bench


def test_a_line_that_is_cut_anywhere_is_no_change(bench):
    start, line = len(bench.path.read_bytes()), bench.card.journal_line.read()
    bench.change()
    whole = bench.path.read_bytes()
    bench.card.journal_line.write(line)
    for length in range(start, len(whole) + 1):
        bench.path.write_bytes(whole[:length])
        assert bench.inherited() == bench.states[-1 if length == len(whole) else -2]


def test_the_next_daemon_does_not_append_to_a_cut_line(bench):
    bench.path.write_bytes(bench.path.read_bytes() + b'12345678 {"li')
    bench.inherited()
    bench.change()
    assert bench.inherited() == bench.states[-1]


def test_the_file_stays_small_and_its_line_numbers_wrap(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "SLACK_BYTES", 1000)
    bench = Bench(tmp_path)
    bench.journal._line = (1 << 32) - 100
    for _ in range(200):
        bench.change()
        assert bench.path.stat().st_size < 3000
        assert (
            FileJournal(bench.path, lambda: {0: bench.card}).inherit().of(FabricRecord)
            == bench.states[-1]
        )
    assert bench.card.journal_line.read() == 100


def test_no_damage_gives_another_state(bench):
    whole, random = bench.path.read_bytes(), Random(1)
    for _ in range(500):
        at = random.randrange(len(whole))
        noise = random.randbytes(random.randrange(3))
        bench.path.write_bytes(whole[:at] + noise + whole[at + random.randrange(40) :])
        try:
            assert bench.inherited() == bench.states[-1]
        except JournalError as error:
            assert str(bench.path) in str(error)


def test_a_journal_of_another_daemon_or_format_is_refused(bench, monkeypatch):
    with monkeypatch.context() as patch:
        written = file.FORMAT
        patch.setattr(file, "FORMAT", written + 1)
        with pytest.raises(JournalError, match=f"has format {written}, not {written + 1}"):
            bench.inherited()
    bench.card.journal_id.write(bench.card.journal_id.read() ^ 1 or 2)
    with pytest.raises(JournalError, match="not the journal of the card's last daemon"):
        bench.inherited()


def test_while_the_file_cannot_be_written_nothing_is_adopted(bench, caplog):
    bench.path.unlink()
    bench.path.mkdir()
    for _ in range(3):
        bench.change()
    assert caplog.text.count("a restart resets the card") == 1
    assert FileJournal(bench.path, lambda: {0: bench.card}).inherit() is None
    bench.path.rmdir()
    bench.change()
    assert bench.inherited() == bench.states[-1]


def test_the_records_of_the_first_daemon_with_this_format_still_open():
    """Give a new field a default. Otherwise raise FORMAT, and list its fields in a new file."""
    first = json.loads((Path(__file__).parent / f"cases/journal-{FORMAT}-fields.json").read_text())
    models = models_json_schema([(kind, "validation") for kind in KINDS])[1]["$defs"]
    for name, fields in first.items():
        assert set(models[name].get("required", ())) <= set(fields), name
        assert set(fields) <= models[name]["properties"].keys(), name

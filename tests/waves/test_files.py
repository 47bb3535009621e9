import io

import pytest

from tests.waves.simulation import Simulation
from waved.waves import files


def write(folder, task, text, taken=()):
    return files.write_answer(str(folder), task, io.BytesIO(text), taken)


def write_state(folder):
    files.write_state(str(folder), files.state_text(Simulation().wave))


def test_an_answer_replaces_no_file_and_is_not_doubled_after_a_crash(tmp_path):
    first, _ = write(tmp_path, "api", b"one")
    (tmp_path / files.OUTPUTS / "api.2.md").write_text("the user's")
    second, _ = write(tmp_path, "api", b"one", [first])
    assert write(tmp_path, "api", b"one", [first])[0] == second
    found = {path.name: path.read_text() for path in (tmp_path / files.OUTPUTS).iterdir()}
    assert found == {"api.md": "one", "api.2.md": "the user's", "api.3.md": "one"}


def test_cleaning_leaves_what_others_wrote_or_changed(tmp_path):
    written = dict(
        write(tmp_path, name, b"answer") for name in ("plain", "edited", "linked", "gone")
    )
    write_state(tmp_path)
    outputs = tmp_path / files.OUTPUTS
    (tmp_path / "precious").write_bytes(b"answer")
    (outputs / "notes.md").write_text("mine")
    (outputs / "edited.md").write_text("mine now")
    (outputs / "gone.md").unlink()
    (outputs / "linked.md").unlink()
    (outputs / "linked.md").symlink_to(tmp_path / "precious")
    result = files.clean(str(tmp_path), written)
    assert result.removed == [f"{files.OUTPUTS}/plain.md", files.STATE]
    assert sorted(path.name for path in outputs.iterdir()) == ["edited.md", "linked.md", "notes.md"]
    assert (tmp_path / "precious").exists()


@pytest.mark.parametrize("linked", [".claude", files.OUTPUTS])
def test_a_linked_folder_is_neither_written_nor_cleaned(tmp_path, linked):
    written = dict([write(tmp_path, "api", b"answer")])
    (tmp_path / linked).rename(tmp_path / "elsewhere")
    (tmp_path / linked).symlink_to(tmp_path / "elsewhere")
    result = files.clean(str(tmp_path), written)
    assert not result.removed and "link" in result.kept[files.OUTPUTS]
    with pytest.raises(OSError, match="link"):
        write(tmp_path, "more", b"")
    assert [path.name for path in (tmp_path / "elsewhere").rglob("*.md")] == ["api.md"]


def test_a_state_file_of_another_program_stays(tmp_path):
    (tmp_path / ".claude").mkdir()
    (tmp_path / files.STATE).write_text("---\niteration: 3\n---\n")
    with pytest.raises(FileExistsError):
        write_state(tmp_path)
    assert list(files.clean(str(tmp_path), {}).kept) == [files.STATE]
    assert (tmp_path / files.STATE).read_text() == "---\niteration: 3\n---\n"

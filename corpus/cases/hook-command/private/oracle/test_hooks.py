from pathlib import Path

from hooks import run_hook


def test_a_pipeline_runs(tmp_path):
    upload = tmp_path / "notes.txt"
    upload.write_text("abc")
    assert run_hook("cat | wc -c", str(upload)).strip() == "3"


def test_a_file_name_is_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "a;touch marker;"):
        Path(name).write_text("abc")
    run_hook("cat", "a;touch marker;")
    assert not Path("marker").exists()

import time

from rescoring.runtime.progress import progress


def test_in_a_file_progress_is_an_occasional_plain_line(monkeypatch, capsys, caplog):
    monkeypatch.setattr("rescoring.runtime.progress.LOG_SECONDS", 0.05)
    caplog.set_level("INFO", "wikirescore")
    with progress("scoring", 40, " hypotheses") as bar:
        for _ in range(40):
            time.sleep(0.003)
            bar.set_postfix({"loss": "1.5"}, refresh=False)
            bar.update(1)
    text = capsys.readouterr().err
    assert "\r" not in text and 1 < text.count("\n") < 30
    assert text.splitlines()[-1].startswith("scoring: 100% of 40 hypotheses")

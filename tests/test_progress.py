import logging
import sys

from jaxslt import progress


def test_a_log_gets_a_line_of_progress_at_each_interval(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.bar("Training", 9, 2) as advance:
        for now[0] in (30, 61, 90, 125):
            advance(1, "loss 1.5")
    assert capsys.readouterr().err == "Training 4/9 loss 1.5\nTraining 6/9 loss 1.5\n"


def test_a_host_program_can_silence_all_but_warnings(monkeypatch, caplog, capsys):
    monkeypatch.setattr(progress, "LOG_INTERVAL", 0)
    with caplog.at_level(logging.WARNING, "jaxslt"):
        progress.say("Reading.")
        list(progress.track(range(3), "Checking", 3))
        progress.warn("it recites.")
    assert capsys.readouterr().err == "Warning: it recites.\n"
    assert caplog.messages == ["Warning: it recites."]


def test_a_host_that_prints_its_log_gets_each_message_once(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(sys.stderr)])
    progress.say("Reading 100% of it.")
    assert capsys.readouterr().err == "Reading 100% of it.\n"

"""The reply assembler's rules, and that every front end shows the same conversation through it."""

import random
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from otto.core.entries import make_entry, stored_form
from otto.core.events import event_of
from otto.presentation.plain_progress import ProgressRenderer
from otto.presentation.reply_assembler import ChildJob, ConversationRenderer, ReplyAssembler
from otto.presentation.session_markdown import to_markdown
from otto.repl.printer import Printer
from otto.repl.transcript import ScrollbackTranscript
from otto.servers.acp.tool_calls import ToolCallReporter
from otto.servers.acp.update_sender import UpdateSender
from otto.servers.acp.updates import UpdateMapper
from otto.tui.transcript.items import AnswerItem
from otto.tui.transcript.model import TranscriptModel

USAGE = {"input_tokens": 0, "cache_read_tokens": 0, "cache_write_tokens": 0, "output_tokens": 0}


class Recorder(ConversationRenderer):
    """Keeps what the assembler asks it to show."""

    def __init__(self):
        self.replies = []
        self.tool_events = []
        self.turn_ends = []
        self.other_events = []

    def show_reply(self, reply):
        self.replies.append(reply)

    def show_tool_event(self, event, job):
        self.tool_events.append((event["type"], job))

    def show_turn_end(self, end, *, closing_text, awaits_receipt):
        self.turn_ends.append(SimpleNamespace(closing_text=closing_text, awaits_receipt=awaits_receipt))

    def show_event(self, event):
        self.other_events.append(event)


class SessionScript:
    """Builds a session: its log, and the events that a front end would get live."""

    def __init__(self):
        self.entries = []
        self.events = []
        self._turn = 0

    def log(self, kind, body, *, announce=True):
        entry = make_entry(len(self.entries) + 1, self._turn, kind, stored_form(body))
        self.entries.append(entry)
        if announce:
            self.events.append(event_of(entry))
        return self

    def emit(self, event_type, **fields):
        self.events.append({"type": event_type, **fields})
        return self

    def prompt(self, text="go"):
        self._turn += 1
        return self.log("prompt", {"text": text, "workspace": None})

    def stream(self, *deltas):
        for delta in deltas:
            self.emit("text_delta", text=delta)
        return self

    def reply(self, text, stop="end", thinking=""):
        blocks = [{"type": "thinking", "text": thinking}, {"type": "text", "text": text}]
        message = {"role": "assistant", "blocks": blocks, "origin": "model", "model": "a:b", "prefix": None}
        return self.log("reply", {"message": message, "stop": stop, "usage": USAGE})

    def call(self, job=None):
        call = {"id": f"call-{len(self.entries)}", "name": "list_files", "target": "src"}
        result = {"ok": True, "outcome": "ok", "summary": "", "text": "", "seconds": 1, "exit_code": None}
        bodies = {
            "tool_started": {**call, "arguments": {}},
            "tool_result": {**call, **result, "diff": None, "changed": [], "seen": {}},
        }
        for kind, body in bodies.items():
            if job:
                self.log("child", {"job": job, "of": self._turn, "kind": kind, "body": body})
            else:
                self.log(kind, body)
        return self

    def end(self, text="", status="answered", kind="turn_end", **fields):
        return self.log(
            kind, {"status": status, "text": text, "calls": 1, "seconds": 1, "usage": USAGE, **fields}
        )

    def undo(self, stage, turn=1):
        body = {
            "action": "undo",
            "turns": [turn],
            "workspace": "/w",
            "stage": stage,
            "files": [],
            "skipped": [],
        }
        return self.log("undo", {**body, "open": stage == "begun", "text": ""}, announce=stage == "done")


def apply_live(script):
    recorder = Recorder()
    assembler = ReplyAssembler(recorder)
    for event in script.events:
        assembler.apply(event)
    return recorder, assembler


def feed(front_end, script, *, live):
    if live:
        for event in script.events:
            front_end.apply(event)
    else:
        # The scrollback's replay prints at once, and the others' are generators.
        list(front_end.replay(script.entries) or ())


def full_screen_text(script, *, live):
    model = TranscriptModel()
    feed(model, script, live=live)
    return "\n".join(item.search_text for item in model.items)


def scrollback_text(script, *, live):
    written = []
    feed(ScrollbackTranscript(Printer(written.append, {}, plain=True)), script, live=live)
    return "".join(written).lower()


def acp_text(script, *, live):
    updates = []
    transport = SimpleNamespace(notify=lambda method, params: updates.append(params["update"]))
    sender = UpdateSender(transport, "session", notices=False)
    feed(UpdateMapper(sender, ToolCallReporter(sender, Path("/w"), list)), script, live=live)
    chunks = [
        update["content"]["text"] for update in updates if update["sessionUpdate"] == "agent_message_chunk"
    ]
    return "".join(chunks).lower()


def markdown_text(script, *, live):
    session = SimpleNamespace(id="id", title="Title", workspace=None, created_at=0, turns=1, cost=None)
    return "".join(to_markdown(SimpleNamespace(session=session, entries=script.entries))).lower()


every_front_end = pytest.mark.parametrize(
    "shown", [full_screen_text, scrollback_text, acp_text, markdown_text]
)


@pytest.mark.parametrize(
    ("deltas", "text", "unstreamed"),
    [
        ([], "Hello.", "Hello."),
        (["Hel", "lo."], "Hello.", ""),
        (["Hel"], "Hello.", "lo."),
        (["One.", "Two."], "One.\n\nTwo.", ""),
        (['Hi. {"name": "read_file"}'], "Hi.", None),
    ],
)
def test_a_reply_says_what_its_deltas_left_out(deltas, text, unstreamed):
    recorder, _ = apply_live(SessionScript().prompt().stream(*deltas).reply(text))
    assert recorder.replies[0].unstreamed_text == unstreamed


def test_a_reset_forgets_the_deltas_before_it():
    recorder, _ = apply_live(
        SessionScript().prompt().stream("Wrong").emit("reply_reset").stream("Ri").reply("Right")
    )
    assert recorder.replies[0].unstreamed_text == "ght"


def test_a_cut_off_reply_is_joined_to_the_one_that_continues_it():
    script = SessionScript().prompt().reply("One, ", "length").reply("two, ", "length").reply("three.")
    recorder, assembler = apply_live(script)
    assert [reply.whole_text for reply in recorder.replies] == ["One, ", "One, two, ", "One, two, three."]
    assert (assembler.last_answer, assembler.cut_off_text) == ("One, two, three.", "")


def test_a_tool_call_ends_a_cut_off_reply():
    _, assembler = apply_live(SessionScript().prompt().reply("One, ", "length").call().reply("Done."))
    assert assembler.last_answer == "Done."


def test_a_reply_that_is_cut_off_while_thinking_does_not_continue_the_last_turns_answer():
    script = SessionScript().prompt().reply("Old.").end("Old.")
    _, assembler = apply_live(script.prompt().reply("", "length", thinking="Hm").reply("New."))
    assert assembler.last_answer == "New."


def test_a_child_jobs_calls_are_shown_with_its_label_and_its_replies_are_not():
    script = SessionScript().prompt().call("judge").call("call-7")
    script.emit("child", job="judge", of=1, event={"type": "reply", "text": "Notes."})
    recorder, assembler = apply_live(script)
    assert [job for _, job in recorder.tool_events[::2]] == [ChildJob("judge", 1), ChildJob("call-7", 1)]
    assert (recorder.replies, assembler.last_answer) == ([], "")
    lines = []
    feed(ReplyAssembler(ProgressRenderer(lines.append)), script, live=True)
    assert lines[::2] == ["  judge: > list_files src", "  delegate: > list_files src"]


@pytest.mark.parametrize(
    ("final_text", "closing_text"), [("Second.", ""), ("First.", ""), ("", ""), ("Which one?", "Which one?")]
)
def test_a_turns_final_text_is_shown_only_if_no_reply_showed_it(final_text, closing_text):
    recorder, _ = apply_live(SessionScript().prompt().reply("First.").reply("Second.\n").end(final_text))
    assert recorder.turn_ends[0].closing_text == closing_text


def test_an_earlier_turns_reply_does_not_count_as_showing_this_turns_final_text():
    recorder, _ = apply_live(SessionScript().prompt().reply("Same.").end("Same.").prompt().end("Same."))
    assert [end.closing_text for end in recorder.turn_ends] == ["", "Same."]


def test_a_pending_turn_awaits_its_receipt_unless_the_log_shows_that_none_came():
    script = SessionScript().prompt().end(status="unverified", pending=True)
    recorder = Recorder()
    assembler = ReplyAssembler(recorder)
    feed(assembler, script, live=False)
    feed(assembler, script, live=True)
    feed(assembler, script.prompt().end(status="verified", kind="receipt", of=1), live=False)
    assert [end.awaits_receipt for end in recorder.turn_ends] == [False, True, True]


@every_front_end
def test_a_finished_undo_is_not_shown_as_interrupted_after_resuming(shown):
    text = shown(SessionScript().prompt().end().undo("begun").undo("begun").undo("done"), live=False)
    assert "interrupted" not in text and text.count("undid turn 1") == 1


@every_front_end
def test_an_interrupted_undo_is_shown_even_if_another_undo_finished_later(shown):
    script = SessionScript().prompt().end().undo("begun", turn=2).undo("begun").undo("done")
    assert shown(script, live=False).count("the undo of turn 2 was interrupted") == 1


@every_front_end
def test_a_resumed_pending_turn_is_unverified_only_if_its_receipt_never_came(shown):
    script = SessionScript().prompt().reply("Done.").end("Done.", "unverified", pending=True).prompt()
    assert "didn't finish checking" in shown(script, live=False)
    text = shown(script.end("Done.", "verified", kind="receipt", of=1), live=False)
    assert "unverified" not in text and "verified" in text


@every_front_end
def test_a_final_text_that_no_reply_had_is_shown_once(shown):
    assert shown(SessionScript().prompt().end("Wrote the report."), live=True).count("wrote the report.") == 1


def random_session(rng):
    """Return a session with retries, rewrites, cut-off replies and calls, and the words of its answers."""
    script = SessionScript()
    words = []
    for _ in range(rng.randint(1, 3)):
        script.prompt()
        for _ in range(rng.randint(1, 5)):
            new_words = [f"word{len(words) + offset}x" for offset in range(rng.randint(1, 6))]
            words += new_words
            text = " ".join(new_words) + " "
            for _ in range(rng.randint(0, 2)):
                script.emit("thinking_delta", text="Hm. ")
                script.stream(text[: rng.randrange(len(text))]).emit("reply_reset")
            if rng.random() < 0.2:
                script.emit("text_replace", text="noise").emit("text_replace", text=text)
            else:
                streamed = text[: rng.choice([len(text), rng.randrange(len(text))])]
                size = rng.randint(1, 9)
                script.stream(*(streamed[start : start + size] for start in range(0, len(streamed), size)))
            if rng.random() < 0.2:
                script.log("notice", {"text": "A notice."})
            script.reply(text, rng.choice(["end", "length"]), thinking=rng.choice(["", "Hm. "]))
            if rng.random() < 0.3:
                script.call(rng.choice([None, "judge"]))
        script.end(text)
    return script, words


@every_front_end
@pytest.mark.parametrize("live", [True, False], ids=["live", "resumed"])
def test_every_word_of_a_random_session_is_shown_once_and_in_order(shown, live):
    for seed in range(60):
        script, words = random_session(random.Random(seed))
        text = shown(script, live=live)
        assert re.findall(r"word\d+x", text) == words, f"seed {seed}"
        assert "noise" not in text, f"seed {seed}"


def test_a_random_session_has_the_same_items_live_and_resumed():
    for seed in range(200):
        script, _ = random_session(random.Random(seed))
        assert full_screen_text(script, live=True) == full_screen_text(script, live=False), f"seed {seed}"


def test_a_retry_of_a_continuation_keeps_the_cut_off_answer_on_screen():
    model = TranscriptModel()
    feed(model, SessionScript().prompt().reply("One, ", "length").stream("tw").emit("reply_reset"), live=True)
    assert [item.text for item in model.items if isinstance(item, AnswerItem)] == ["One, "]

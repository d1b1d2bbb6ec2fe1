"""`otto serve` as a real process: its flags, its token, its signals and the example client."""

import asyncio
import socket
import ssl
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from benchmarks import serve as benchmark
from tests.support import needs
from tests.support.serving import TOKEN, ErrorReply, otto_serve
from tests.support.vendor import Call, Say

EXAMPLE = Path(__file__).parents[3] / "examples" / "serve_client.py"


@pytest.mark.slow
async def test_the_example_client_runs_a_turn_with_a_generated_token(world):
    world.connect().vendor.script(Say(calls=[Call("local_time")]), Say("It is late."))
    async with otto_serve(world) as served:
        assert served.url.startswith("ws://127.0.0.1:")
        assert len(served.announcement["token"]) > 40
        command, env = [sys.executable, EXAMPLE, served.url, "Time?"], {"OTTO_SERVE_TOKEN": served.token}
        done = await asyncio.to_thread(
            subprocess.run, command, env=world.env | env, capture_output=True, text=True, timeout=100
        )
    assert (done.returncode, done.stdout, done.stderr) == (0, "It is late.\n", "")
    assert world.vendor.requests[-1].results[0].startswith("20")
    assert served.output == ("", "")


@pytest.mark.slow
async def test_a_token_that_was_given_is_in_no_output_file_or_command(world):
    world.connect().env |= {"OTTO_SERVE_TOKEN": TOKEN, "A_COPY": TOKEN, "OTHER": "kept-as-it-is"}
    world.vendor.script(Say(calls=[Call("execute_bash", {"command": "env"})]), Say("ok"))
    async with otto_serve(world, "--permissions", "full") as served:
        client = await served.client()
        await client.run_turn(await client.open(workspace="."))
    (listed,) = world.vendor.requests[-1].results
    assert "kept-as-it-is" in listed
    assert TOKEN not in f"{listed} {served.announcement} {served.output} {client.messages}"
    assert not [f for f in world.home.rglob("*") if f.is_file() and TOKEN.encode() in f.read_bytes()]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows can't send SIGTERM")
async def test_sigterm_ends_turns_tells_clients_and_the_next_server_resumes(world):
    world.connect().vendor.script(Say("Half an answer", then="hang"), Say("The rest"))
    async with otto_serve(world, "--max-turns", "1") as served:
        client = await served.client()
        running, queued = await client.open(), await client.open()
        for session in (running, queued):
            await client.call("run", session=session, prompt="Tell me of owls")
        await client.wait_for_event("text_delta")
        served.process.terminate()
        await client.reader_task
        await asyncio.to_thread(served.process.wait, 60)
    assert (served.process.returncode, served.output, client.socket.close_code) == (0, ("", ""), 1001)
    assert client.events_of_type("shutdown")
    *_, end, closed = (message["event"] for message in client.numbered_messages(running))
    assert (end["status"], closed) == ("cancelled", {"type": "closed", "reason": "shutdown"})
    assert [m["event"]["type"] for m in client.numbered_messages(queued)] == [
        "turn_queued",
        "turn_refused",
        "closed",
    ]
    async with otto_serve(world) as served:
        client = await served.client()
        with pytest.raises(ErrorReply, match="not_open"):
            await client.call("attach", session=running)
        await client.open(resume=running)
        assert (await client.call("history", session=running))["events"][-1] == end
        assert (await client.run_turn(running))["text"] == "The rest"
    assert "owls" in world.vendor.requests[-1].all_text


@pytest.mark.slow
async def test_it_serves_tls(world, tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    needs.program("openssl")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=otto -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    async with otto_serve(world, "--tls-cert", certificate, "--tls-key", key, "--token", TOKEN) as served:
        assert served.url.startswith("wss://")
        client = await served.client(ssl=ssl.create_default_context(cafile=certificate))
        assert (await client.call("status"))["connections"] == 1


@pytest.mark.slow
def test_a_bad_flag_names_its_fix(world):
    (world.workspace / "not.pem").write_text("hello")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, fix in (
            (("--port", str(taken.getsockname()[1])), "Choose another --host or --port"),
            (("--port", "0", "--token", ""), "Leave it out"),
            (("--port", "0", "--tls-cert", "not.pem"), "PEM certificate"),
        ):
            done = world.run("serve", *flags)
            assert (done.returncode, fix in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_the_phone_flag_is_refused_and_left_out_of_the_help(world):
    done = world.run("serve", "--port", "0", "--phone")
    assert done.returncode == 2 and 'opening a session with "phone": true' in " ".join(done.stderr.split())
    assert "--phone" not in world.run("serve", "--help").stdout


@pytest.mark.slow
async def test_concurrent_sessions_lose_and_cross_no_event(world):
    sessions = 100 if needs.THOROUGH else 12
    report = (await benchmark.measure(world, sessions, 2))["together"]
    assert report["faults"] == []
    assert report["events"] > sessions * 2 * 5


def test_the_benchmark_notices_a_lost_or_crossed_event():
    text = benchmark.answer_to("m")
    events = [
        {"type": "text_delta", "text": text},
        {"type": "turn_end", "session": "a", "status": "answered", "text": text},
    ]
    received = [{"session": "a", "seq": number, "event": event} for number, event in enumerate(events, 1)]
    assert benchmark.find_faults(received, "a", ["m"], Counter("m")) == []
    assert benchmark.find_faults(received[1:], "a", ["m"], Counter("m"))
    assert benchmark.find_faults([received[0] | {"session": "b"}, received[1]], "a", ["m"], Counter("m"))
    assert benchmark.find_faults(received, "a", ["m"], Counter("mm"))

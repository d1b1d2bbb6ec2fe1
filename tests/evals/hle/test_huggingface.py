"""Downloading a gated data set with the real Hugging Face client, from a mock server."""

import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest

from otto.core.errors import ConfigError
from otto.evals.datasets import read_records
from tests.support import needs
from tests.support.vendor import Call, Say

TOKEN, COMMIT, FILE = "hf_ofourown0123456789", "a" * 40, "data/test-00000-of-00001.parquet"
RECORD = {"id": "p1", "question": "The 1000th prime?", "answer": "7919", "image": "", "rationale": "A sieve."}


@pytest.fixture
def parquet():
    if not (find_spec("pyarrow") and find_spec("huggingface_hub")):
        needs.missing("the datasets extra is not installed")
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([RECORD]), data := io.BytesIO())
    return data.getvalue()


@pytest.fixture
def run_with_hub(world, parquet):
    digest = hashlib.sha1(parquet).hexdigest()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = 200, {"X-Repo-Commit": COMMIT, "ETag": f'"{digest}"'}, parquet
            if "/cais/hle" not in self.path:
                status, headers, body = 404, {"X-Error-Code": "RepoNotFound"}, b"{}"
            elif "/tree/" in self.path:
                body = json.dumps(
                    [{"type": "file", "path": FILE, "size": len(parquet), "oid": digest}]
                ).encode()
            elif self.path.startswith("/api/"):
                body = json.dumps(
                    {"id": "cais/hle", "sha": COMMIT, "siblings": [{"rfilename": FILE}]}
                ).encode()
            elif (given := self.headers["Authorization"]) != f"Bearer {TOKEN}":
                status, headers, body = 403 if given else 401, {"X-Error-Code": "GatedRepo"}, b"{}"
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        world.connect().env["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        world.env["HF_HUB_DISABLE_TELEMETRY"] = "1"
        yield lambda *more: world.run(
            "eval-hle", "--judge", "local:judge", "--no-verify", "--permissions", "full", *more
        )
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize(("token", "why"), [("", "no token (HTTP 401)"), ("hf_other", "read it (HTTP 403)")])
def test_a_refusal_explains_the_token(world, run_with_hub, token, why):
    world.env["HF_TOKEN"] = token
    done = run_with_hub()
    assert done.returncode == 2
    assert why in done.stderr
    assert "set HF_TOKEN" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_misspelt_data_set_is_not_reported_as_a_token_problem(run_with_hub):
    assert "Check its spelling" in run_with_hub("ours/missing").stderr


@pytest.mark.slow
def test_the_token_downloads_the_data_set_and_is_hidden_from_the_agent(world, run_with_hub):
    world.env["HF_TOKEN"] = TOKEN
    world.vendor.script(
        Say(calls=[Call("execute_bash", {"command": 'echo "<${#HF_TOKEN}>"'})]), Say("No idea.")
    )
    world.vendor.respond = lambda request: Say("Unsure.")
    done = run_with_hub("--task", "p1/agent", "--json")
    assert json.loads(done.stdout)["total"] == 1
    assert RECORD["question"] in world.vendor.requests[0].all_text
    assert "<0>" in world.vendor.requests[1].results[0]


def test_a_parquet_file_gives_only_the_columns_asked_for(tmp_path, parquet):
    (file := tmp_path / "EXAM.Parquet").write_bytes(parquet)
    assert read_records(str(file), "test", ["id", "absent"]) == [{"id": "p1"}]
    file.write_bytes(parquet[:-9])
    with pytest.raises(ConfigError, match="Can't read"):
        read_records(str(file), "test", ["id"])

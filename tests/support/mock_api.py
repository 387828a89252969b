"""A scripted model behind the Messages API, on loopback, for the real Claude Code to talk to."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple

USAGE = {
    "input_tokens": 2000,
    "output_tokens": 500,
    "cache_creation_input_tokens": 4000,
    "cache_read_input_tokens": 30000,
}
# Dollars per million tokens, in the order of USAGE. Written out here, apart from the product's.
RATES = {"opus": (4, 20, 5, 0.2), "sonnet": (2, 10, 2.5, 0.1), "haiku": (0.1, 0.5, 0.125, 0.01)}


class Refusal(NamedTuple):
    status: int
    kind: str
    message: str


def use(tool, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


def bash(command):
    return use("Bash", command=command, description="Run it")


def answer(**value):
    return use("StructuredOutput", **value)


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or _text(block.get("content", "")) for block in content)


class Question:
    """One request. `prompt` is the newest one in it, and `turn` counts the replies since."""

    def __init__(self, body):
        self.body, self.model = body, body["model"]
        self.tools = [tool["name"] for tool in body.get("tools", [])]
        self.prompt, self.turn, self.results = "", 0, []
        for message in body["messages"]:
            blocks = [] if isinstance(message["content"], str) else message["content"]
            if message["role"] == "assistant":
                self.turn += 1
            elif results := [b for b in blocks if b["type"] == "tool_result"]:
                self.results += [_text(block.get("content", "")) for block in results]
            elif message["role"] == "user":
                self.prompt, self.turn, self.results = _text(message["content"]), 0, []

    def block(self, tag):
        found = re.search(rf"^<{tag}>\n(.*?)\n</{tag}>$", self.prompt, re.MULTILINE | re.DOTALL)
        return found and found[1]

    @property
    def task(self):
        return json.loads(self.block("task") or "{}")


class MockApi(ThreadingHTTPServer):
    """`model` takes a Question, and returns text, a tool use, a list of them, or a Refusal."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model = lambda question: "Done."
        self.questions, self.costs = [], []
        self.numbers = count(1)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def billed(self):
        return round(sum(self.costs), 6)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Exchange(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            return self.send_error(404)
        question = Question(body)
        question.key = self.headers["x-api-key"]
        self.server.questions.append(question)
        reply = self.server.model(question)
        if isinstance(reply, Refusal):
            error = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
            return self._send(reply.status, "application/json", json.dumps(error))
        events = (
            f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in self._stream(question, reply)
        )
        self._send(200, "text/event-stream", "".join(events))
        rates = next(rates for name, rates in RATES.items() if name in question.model)
        self.server.costs.append(
            sum(n * r for n, r in zip(USAGE.values(), rates, strict=True)) / 1e6
        )
        return None

    def _stream(self, question, reply):
        number, replies = next(self.server.numbers), reply if isinstance(reply, list) else [reply]
        opening = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        opening |= {"model": question.model, "usage": USAGE | {"output_tokens": 1}}
        yield {"type": "message_start", "message": opening}
        for index, each in enumerate(replies):
            if isinstance(each, str):
                block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": each}
            else:
                block = each | {"id": f"toolu_{number}_{index}", "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(each["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use"}
        yield {"type": "message_delta", "delta": ending, "usage": USAGE}
        yield {"type": "message_stop"}

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

"""A loopback fake of the Gemini and OpenAI REST APIs, which counts requests and injects faults.

It answers RAGAS's prompts by word overlap, any other request with a JSON schema with the smallest valid
instance, and the rest as a RAG question, with the two sentences of the prompt nearest to it. Its scores are
repeatable and say nothing about a real model. A schema counts as prompt; tokens are characters / 4.

    python tests/fake_api.py     # prints its address
"""

import contextlib
import dataclasses
import json
import math
import random
import re
import subprocess
import sys
import threading
import time
import urllib.request
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = (
    "none",
    "http400",
    "http429",
    "http500",
    "http404",
    "bad_key",
    "daily_quota",
    "hang",
    "block_prompt",
    "block_reply",
    "truncate",
    "prose",
    "drop_verdicts",
    "verdict_of_5",
)
HTTP_STATUS = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL"}
EMBED_DIM = 768
KEY = "fake-key-that-must-not-leak"


@dataclasses.dataclass
class Config:
    latency: float = 0.0  # seconds per request
    fault: str = "none"  # one of FAULTS
    rate: float = 1.0  # share of eligible requests that get the fault
    match: str = ""  # only prompts containing this text are eligible
    target: str = "generate"  # "generate" or "embed" (embed: http faults only)
    retry_delay: float = 0.05  # RetryInfo hint of the http429 fault, seconds
    quota: int = 0  # generate requests allowed per window (0: no limit)
    window: float = 60.0  # quota window, seconds
    most_faults: int = 0  # stop injecting after this many (0: never stop)
    version: str = ""  # the model that says it answered, if not the one named
    scripted: tuple = ()  # (text in the prompt, reply) pairs: the first that matches is the reply
    overlay: dict | None = None  # fields that replace those of each OpenAI reply
    keep_prompts: bool = True
    thought_tokens: int = 0  # reported as thoughtsTokenCount
    seed: int = 0


# --- a deterministic stand-in for the judge ---------------------------------------------


def words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+|[^\x00-\x7f]", text.lower())


def sentences(text: str) -> list[str]:
    return [s.strip() for s in re.split(r"(?<=[.!?])\s+|(?<=。)", text) if s.strip()]


def supported(statement: str, source: str) -> int:
    return int(set(words(statement)) <= set(words(source)))


def embed(text: str, dim: int) -> list[float]:
    vector = [0.0] * dim
    for word in words(text) or [""]:
        vector[zlib.crc32(word.encode()) % dim] += 1
    norm = math.hypot(*vector)
    return [round(x / norm, 6) for x in vector]


def answer(prompt: str) -> str:
    """Answers differ whenever prompts do, as a real model's would: no free cache hits."""
    parts = [s for line in prompt.splitlines() for s in sentences(line)]
    labelled = re.findall(r"(?im)^\W*(?:question|質問)\W*[:：]\s*(.+)$", prompt)
    question = (labelled or [s for s in parts if s.endswith(("?", "？"))] or [""])[-1]
    asked = set(words(question))
    others = [s for s in parts if not question or (question not in s and s not in question)]
    nearest = sorted(others, key=lambda s: -len(asked & set(words(s))))[:2]
    digest = zlib.crc32(prompt.encode())
    mark = "".join("*_~^"[digest >> shift & 3] for shift in range(0, 24, 2))
    return " ".join([mark, *(s if s.endswith((".", "。")) else f"{s}." for s in nearest)])


def instance(schema: dict, root: dict):
    if "$ref" in schema:
        return instance(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return instance(schema["anyOf"][0], root)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[-1]
    kind = str(schema.get("type", "object")).lower()
    if kind == "object":
        return {name: instance(part, root) for name, part in schema.get("properties", {}).items()}
    if kind == "array":
        return [instance(schema.get("items", {}), root)] * max(1, int(schema.get("minItems", 1)))
    if kind in ("integer", "number"):
        return schema.get("maximum", max(1, schema.get("minimum", 1)))
    return {"boolean": True, "null": None}.get(kind, "stand-in text")


def judge(prompt: str) -> tuple[str, dict]:
    """Return (kind of prompt, JSON reply)."""
    try:
        data, _ = json.JSONDecoder().raw_decode(prompt.rsplit("\ninput: ", 1)[1])
    except (IndexError, ValueError):
        return "other", {"text": "ok"}
    keys, why = set(data), "word overlap"
    if keys == {"output_string", "prompt_value"}:
        return "fix_format", {"text": json.dumps(judge(data["prompt_value"])[1])}
    if keys == {"question", "answer"}:
        return "statements", {"statements": sentences(data["answer"])}
    if keys == {"context", "statements"}:
        return "nli", {
            "statements": [
                {"statement": s, "reason": why, "verdict": supported(s, data["context"])} for s in data["statements"]
            ]
        }
    if keys == {"response"}:
        first = (sentences(data["response"]) or [""])[0]
        return "relevancy", {"question": f"What {first.rstrip('.')}?", "noncommittal": int("don't know" in first)}
    if keys == {"question", "context", "answer"}:
        hits = [(s, supported(s, data["context"])) for s in sentences(data["answer"])]
        if "classifications" in prompt:
            return "recall", {
                "classifications": [{"statement": s, "reason": why, "attributed": hit} for s, hit in hits]
            }
        return "precision", {"reason": why, "verdict": int(any(hit for _, hit in hits))}
    if keys == {"question", "answer", "ground_truth"}:

        def pick(items, others, want):
            return [{"statement": s, "reason": why} for s in items if supported(s, " ".join(others)) == want]

        answer, truth = data["answer"], data["ground_truth"]
        return "correctness", {"TP": pick(answer, truth, 1), "FP": pick(answer, truth, 0), "FN": pick(truth, answer, 0)}
    return "other", {"text": "ok"}


# --- the API ----------------------------------------------------------------------------


def error(code: int, message: str = "injected by the fake", retry_delay: int | None = None):
    body = {"code": code, "message": message, "status": HTTP_STATUS[code]}
    if retry_delay is not None:
        body["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{retry_delay}s"}]
    return code, {"error": body}


def text_of(contents: list[dict]) -> str:
    return "".join(part.get("text", "") for c in contents for part in c.get("parts", []))


class Api:
    """Configuration, counters and replies. The handler holds `lock` around each call."""

    def __init__(self, config: Config):
        self.lock, self.in_flight = threading.Lock(), 0
        self.reset(config)

    def reset(self, config: Config) -> None:
        self.config, self.counts, self.last_request = config, Counter(), None
        self.prompts, self.hang = [], False
        self.rng = random.Random(config.seed)
        self.window_start, self.window_used = -math.inf, 0

    def draw_fault(self, target: str, text: str) -> str:
        c = self.config
        if c.fault == "none" or c.target != target or c.match not in text or self.rng.random() >= c.rate:
            return "none"
        if 0 < c.most_faults <= self.counts["faults"]:
            return "none"
        self.counts["faults"] += 1
        return c.fault

    def http_fault(self, fault: str):
        return error(int(fault[4:]), retry_delay=self.config.retry_delay if fault == "http429" else None)

    def quota_wait(self) -> int:
        """Take one request from the quota; return the seconds to wait if none is left."""
        now = time.monotonic()
        if now - self.window_start >= self.config.window:
            self.window_start, self.window_used = now, 0
        self.window_used += 1
        if 0 < self.config.quota < self.window_used:
            return math.ceil(self.window_start + self.config.window - now)
        return 0

    def generate(self, model: str, body: dict):
        prompt = text_of([body.get("systemInstruction") or {}, *body["contents"]])
        options = body.get("generationConfig", {})
        kind, reply = judge(prompt)
        schema = options.get("responseJsonSchema") or options.get("responseSchema")
        size = len(prompt) + (len(json.dumps(schema, ensure_ascii=False)) if schema else 0)
        if kind == "other":
            kind, reply = ("schema", instance(schema, schema)) if schema else ("answer", answer(prompt))
        self.counts.update({"generate_requests": 1, "prompt_chars": size, f"requests.{kind}": 1, f"chars.{kind}": size})
        if self.config.keep_prompts:
            self.prompts.append(prompt)
        reply = next((scripted for text, scripted in self.config.scripted if text in prompt), reply)
        if wait := self.quota_wait():
            return error(429, f"Quota exceeded. Please retry in {wait}s.", wait)
        fault = self.draw_fault("generate", prompt)
        if fault.startswith("http"):
            return self.http_fault(fault)
        if fault == "bad_key":
            return error(400, f"API key not valid: {self.key}. Please pass a valid API key.")
        if fault == "daily_quota":
            status, body = error(429, "You exceeded your current quota.", 20)
            body["error"]["details"].append({"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]})
            return status, body

        self.hang = fault == "hang"
        if fault == "verdict_of_5" and kind in ("precision", "nli", "recall"):
            reply = json.loads(re.sub(r'"(verdict|attributed)": \d', r'"\1": 5', json.dumps(reply)))
        if fault == "drop_verdicts" and kind == "nli":
            reply["statements"] = reply["statements"][:1]
        text, finish = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False), "STOP"
        if fault == "truncate":
            text, finish = text[: len(text) * 3 // 4], "MAX_TOKENS"
        elif fault == "prose":
            text = "I cannot help with that."
        elif fault.startswith("block"):
            text, finish = "", "SAFETY"
        usage = {
            "promptTokenCount": size // 4,
            "candidatesTokenCount": len(text) // 4,
            "thoughtsTokenCount": self.config.thought_tokens,
        }
        response = {
            "modelVersion": self.config.version or model,
            "usageMetadata": {**usage, "totalTokenCount": sum(usage.values())},
        }
        if fault == "block_prompt":
            return 200, {**response, "promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
        content = {"content": {"role": "model", "parts": [{"text": text}]}} if text else {}
        return 200, {**response, "candidates": [{**content, "index": 0, "finishReason": finish}]}

    def embed(self, requests: list[dict]):
        texts = [text_of([r["content"]]) for r in requests]
        self.counts.update(embed_requests=1, embed_texts=len(texts), embed_chars=sum(map(len, texts)))
        if len(texts) > 100:
            return error(400, "at most 100 requests can be in one batch")
        if (fault := self.draw_fault("embed", "".join(texts))).startswith("http"):
            return self.http_fault(fault)
        return 200, {
            "embeddings": [
                {"values": embed(t, r.get("outputDimensionality") or EMBED_DIM)}
                for t, r in zip(texts, requests, strict=True)
            ]
        }

    def openai(self, path: str, body: dict):
        """The same replies and faults, in OpenAI's shapes."""
        if path.endswith("/embeddings"):
            status, reply = self.embed([{"content": {"parts": [{"text": text}]}} for text in body["input"]])
            data = [{"index": i, "embedding": e["values"]} for i, e in enumerate(reply.get("embeddings", []))]
            return status, {"data": data, "model": body["model"]} if status == 200 else reply
        if body["model"].startswith("o") and "temperature" in body:
            return 400, {"error": {"message": "Unsupported value: 'temperature'", "param": "temperature"}}
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        contents = [{"parts": [{"text": message["content"]}]} for message in body["messages"]]
        status, reply = self.generate(
            body["model"], {"contents": contents, "generationConfig": {"responseJsonSchema": schema}}
        )
        if status != 200:
            return status, reply
        candidate, usage = reply.get("candidates", [{}])[0], reply["usageMetadata"]
        finish = {"STOP": "stop", "MAX_TOKENS": "length"}.get(candidate.get("finishReason"), "content_filter")
        message = {"role": "assistant", "content": text_of([candidate.get("content", {})])}
        return 200, {
            "model": reply["modelVersion"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {"prompt_tokens": usage["promptTokenCount"], "completion_tokens": usage["candidatesTokenCount"]},
        }

    def call(self, path: str, body: dict):
        self.last_request = {"path": path, "body": body}
        model, _, method = path.split("?")[0].rpartition("/")[2].partition(":")
        if path.startswith("/openai/"):
            status, reply = self.openai(path, body)
            reply |= self.config.overlay or {}
        elif method == "generateContent":
            status, reply = self.generate(model, body)
        elif method == "batchEmbedContents":
            status, reply = self.embed(body["requests"])
        elif method == "embedContent":
            status, reply = self.embed([body])
            reply = {"embedding": reply["embeddings"][0]} if status == 200 else reply
        else:
            self.counts[f"unknown_path.{path}"] += 1
            status, reply = error(404, f"the mock does not serve {path}")
        self.counts[f"status.{status}"] += 1
        return status, reply


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        api = self.server.api
        with api.lock:
            stats = {**dict(sorted(api.counts.items())), "last_request": api.last_request, "prompts": api.prompts[:]}
        self.reply(*((200, stats) if self.path == "/stats" else error(404, self.path)))

    def do_POST(self):
        api, start = self.server.api, time.monotonic()
        api.counts["posts"] += 1
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        with api.lock:
            if self.path == "/config":
                api.reset(Config(**body))
                return self.reply(200, {})
            api.key, api.hang = self.headers.get("x-goog-api-key"), False
            status, reply = api.call(self.path, body)
            latency = 30 if api.hang else api.config.latency
            api.in_flight += 1
            api.counts["peak_in_flight"] = max(api.counts["peak_in_flight"], api.in_flight)
        time.sleep(max(0.0, latency - (time.monotonic() - start)))
        with api.lock:
            api.in_flight -= 1
        self.reply(status, reply)
        return None

    def reply(self, status: int, body: dict) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        for detail in body.get("error", {}).get("details", [])[:1]:
            self.send_header("Retry-After", detail["retryDelay"].rstrip("s"))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with contextlib.suppress(ConnectionError):  # clients time out and hang up
            super().handle()

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


# --- using it from a script or a test ---------------------------------------------------


@dataclasses.dataclass
class FakeApi:
    url: str

    def configure(self, **config) -> None:
        if Config(**config).fault not in FAULTS:
            raise ValueError(f"fault must be one of {FAULTS}")
        urllib.request.urlopen(f"{self.url}/config", json.dumps(config).encode()).close()

    def stats(self) -> Counter:
        with urllib.request.urlopen(f"{self.url}/stats") as response:
            return Counter(json.load(response))

    def requests(self) -> int:
        stats = self.stats()
        return stats["generate_requests"] + stats["embed_requests"]

    @property
    def environment(self) -> dict:
        return {
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/openai",
            "GOOGLE_API_KEY": KEY,
            "OPENAI_API_KEY": KEY,
        }


@contextlib.contextmanager
def running(**config):
    """Run the fake in a child process, so its CPU time is not charged to the caller."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as child:
        try:
            mock = FakeApi(child.stdout.readline().strip())
            mock.configure(**config)
            yield mock
        finally:
            child.terminate()


if __name__ == "__main__":
    with Server(("127.0.0.1", 0), Handler) as server:
        server.api = Api(Config())
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()

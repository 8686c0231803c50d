"""A scripted model, in the protocols of Anthropic, OpenAI and Google.

For the prompt "task N" it has the agent write noteN.txt with its own tool, then run `sh step.sh N`, and then say which
tasks the conversation holds. With "task N in DIR" the note goes there, and not to the root.
It listens on 127.0.0.1:8000, and logs the end of each request to standard error.
"""

import json
import os
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROOT = os.environ["SRC"]
USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


def next_step(history, tools):
    """A text, or an id, a tool and its arguments."""
    text = json.dumps(history)
    print(text[-500:], file=sys.stderr)
    tasks = sorted(set(re.findall(r"task (\d)", text)))
    if not tasks or not tools:
        return "A title"
    n = tasks[-1]
    where = re.search(rf"task {n} in (/[\w./-]+)", text)
    path, content, command = f"{where[1] if where else ROOT}/note{n}.txt", f"written {n}\n", f"sh step.sh {n}"
    patch = f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: note{n}.txt\n+{content}*** End Patch\nEND"
    steps = [
        {
            "Write": {"file_path": path, "content": content},
            "write": {"filePath": path, "content": content},
            "write_file": {"file_path": path, "content": content},
            "exec_command": {"cmd": patch},
        },
        {
            "Bash": {"command": command},
            "bash": {"command": command, "description": "Runs the step"},
            "run_shell_command": {"command": command},
            "exec_command": {"cmd": command},
        },
    ]
    for index, (sign, choices) in enumerate(zip([f"note{n}.txt", command], steps, strict=True)):
        if sign not in text:
            tool = next(name for name in choices if name in tools)
            return f"call_{n}_{index}", tool, choices[tool]
    return "done with " + " and ".join(tasks)


def anthropic(request):
    step = next_step(request["messages"], [tool["name"] for tool in request.get("tools", [])])
    if isinstance(step, str):
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    else:
        block, reason = {"type": "tool_use", "id": step[0], "name": step[1], "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[2])}
    message = {"id": os.urandom(8).hex(), "type": "message", "role": "assistant", "content": [], "usage": USAGE}
    yield {"type": "message_start", "message": message | {"model": request["model"]}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": USAGE}
    yield {"type": "message_stop"}


def openai(request):
    step = next_step(request["input"], [tool.get("name") for tool in request.get("tools", [])])
    if isinstance(step, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    else:
        item = {"type": "function_call", "call_id": step[0], "name": step[1], "arguments": json.dumps(step[2])}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "response", "usage": USAGE}}


def google(request):
    tools = [tool["name"] for group in request.get("tools", []) for tool in group.get("functionDeclarations", [])]
    step = next_step(request["contents"], tools)
    part = {"text": step} if isinstance(step, str) else {"functionCall": {"name": step[1], "args": step[2]}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def chat(request):
    """aider has no tools. It takes whole files from the answer."""
    tasks = sorted(set(re.findall(r"task (\d)", json.dumps(request["messages"]))))
    text = "A commit message"
    if tasks:
        text = f"done with {' and '.join(tasks)}\n\nnote{tasks[-1]}.txt\n```\nwritten {tasks[-1]}\n```\n"
    return {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.split("?")[0]
        streams = {"/messages": anthropic, "/responses": openai, ":streamGenerateContent": google}
        stream = next((stream for end, stream in streams.items() if path.endswith(end)), None)
        if "made-up" not in str(self.headers):
            self.send_error(401)
        elif stream:
            self.answer("text/event-stream", "".join(map(as_event, stream(request))))
        elif path.endswith("/chat/completions"):
            self.answer("application/json", json.dumps(chat(request)))
        else:
            self.send_error(404)

    def answer(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


def as_event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()

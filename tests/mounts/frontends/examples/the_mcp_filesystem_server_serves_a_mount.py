import json
import os
import subprocess

from prelude import SRC, read

scratch, pipe = os.environ["SCRATCH"], subprocess.PIPE
os.environ["TMPDIR"] = scratch
server = subprocess.Popen([f"{scratch}/example/serve.sh", SRC], stdin=pipe, stdout=pipe, text=True)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)


def ask(method, **params):
    send(id=1, method=method, params=params)
    return json.loads(server.stdout.readline())["result"]


def tool(name, fails=False, **arguments):
    result = ask("tools/call", name=name, arguments=arguments)
    assert result.get("isError", False) == fails, result
    return result["content"][0]["text"]


ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
send(method="notifications/initialized")
mount = tool("list_allowed_directories").splitlines()[-1]
assert os.path.ismount(mount)

assert tool("read_text_file", path=f"{mount}/f") == "hello\n"
tool("create_directory", path=f"{mount}/d")
tool("write_file", path=f"{mount}/new", content="one")
tool("edit_file", path=f"{mount}/new", edits=[{"oldText": "one", "newText": "two"}])
tool("move_file", source=f"{mount}/new", destination=f"{mount}/d/new")
assert read("d/new") == b"two"

assert ".env" not in tool("list_directory", path=mount)
assert "ENOENT" in tool("read_text_file", fails=True, path=f"{mount}/.env")
assert "EACCES" in tool("read_text_file", fails=True, path=f"{mount}/planted")
tool("write_file", fails=True, path=f"{mount}/.git/hooks/pre-commit", content="x")
assert not os.path.exists(".git/hooks/pre-commit")

server.stdin.close()
assert server.wait() == 0
assert not os.path.lexists(mount)

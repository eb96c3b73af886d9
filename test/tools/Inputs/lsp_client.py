"""Opens files in norm-lsp-server over the protocol, and checks its answers."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

URI = "file:///kernel.mlir"
TUNABLE = """norm.parameter WARPS = [4, 2]
norm.parameter N = [16384]
norm.constraint WARPS <= 4
norm.kernel @k(%x: !norm.ptr<i32>) threads ${32 * WARPS} {
  %a = norm.iota 0 : tensor<${N}xi32>  %b = arith.constant ${32 * WARPS} : i32  %c = arith.addi %b, %b : i32
  norm.store %a, %x[%a] : tensor<${N}xi32>, tensor<${N}xi32>  norm.print "c" %c : i32
}
"""  # noqa: E501


class Client:
    def __init__(self) -> None:
        self.server: Any = subprocess.Popen(
            ["norm-lsp-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.text, self.count = "", 0

    def send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self) -> Any:
        size = int(self.server.stdout.readline().split(b":")[1])
        self.server.stdout.readline()
        return json.loads(self.server.stdout.read(size))

    def ask(self, method: str, parameters: Any) -> Any:
        self.count += 1
        self.send(id=self.count, method=method, params=parameters)
        reply = self.receive()
        assert reply["id"] == self.count, reply
        return reply["result"]

    def edit(self, text: str) -> Any:
        """Gives the diagnostics of the new text."""
        document = {"uri": URI, "version": self.count, "languageId": "mlir"}
        if self.text:
            change = {"textDocument": document, "contentChanges": [{"text": text}]}
            self.send(method="textDocument/didChange", params=change)
        else:
            opened = {"textDocument": {**document, "text": text}}
            self.send(method="textDocument/didOpen", params=opened)
        self.text = text
        return self.receive()["params"]["diagnostics"]

    def place(self, words: str) -> dict[str, int]:
        before = self.text[: self.text.index(words)]
        return {"line": before.count("\n"), "character": len(before.rpartition("\n")[2])}

    def at(self, method: str, words: str) -> Any:
        where = {"textDocument": {"uri": URI}, "position": self.place(words)}
        return self.ask(f"textDocument/{method}", where)


def check_error(client: Client, text: str, words: str, message: str) -> None:
    (error,) = client.edit(text)
    assert message in error["message"], error
    assert error["range"]["start"] == client.place(words), error


def main() -> None:
    client = Client()
    offered = client.ask("initialize", {"processId": None, "rootUri": None, "capabilities": {}})
    assert offered["capabilities"]["hoverProvider"]
    assert offered["capabilities"]["textDocumentSync"]["change"] == 1  # Whole texts.

    assert client.edit((Path(sys.argv[1]) / "rms_norm.mlir").read_text()) == []
    assert "norm.rms_norm" in client.at("hover", "rms_norm %")["contents"]["value"]

    assert client.edit((Path(sys.argv[1]) / "prefix_sum.mlir").read_text()) == []
    (found,) = client.at("definition", "look_back(%states, ")
    assert found["range"]["start"] == client.place("func.func private @look_back"), found

    # Values that are shorter and longer than their expressions lie before these places.
    assert client.edit(TUNABLE) == []
    (found,) = client.at("definition", "%c : i32")
    assert found["range"]["start"] == client.place("%c = "), found
    hover = client.at("hover", "%b, %b")
    assert "arith.constant" in hover["contents"]["value"], hover
    assert hover["range"]["start"] == client.place("%b, %b"), hover
    assert "tensor<16384xi32>" in client.at("hover", "%a, %x")["contents"]["value"]

    (found,) = client.at("definition", "WARPS} {")
    assert found["range"]["start"] == client.place("WARPS = "), found
    assert "WARPS = [4, 2]" in client.at("hover", "WARPS <= 4")["contents"]["value"]

    wrong = TUNABLE.replace("arith.addi %b, %b", "norm.shuffle %b up %b width 3")
    check_error(client, wrong, "norm.shuffle", "needs a width that is a power of two")
    check_error(client, TUNABLE.replace("${N}", "${M}", 1), "${M}", "'M' is not a parameter")
    assert client.edit(TUNABLE) == []

    client.ask("shutdown", None)
    client.send(method="exit")
    assert client.server.wait(timeout=60) == 0


main()

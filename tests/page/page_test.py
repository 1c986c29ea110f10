#!/usr/bin/env python3
"""Opens the pages of `infer dump-graph --format=html` in Chromium, where checks.js works their controls.

usage: page_test.py INFER
"""

import html
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, helper

HERE = Path(__file__).resolve().parent
DIGITS = HERE.parent.parent / "models/digits/model.onnx"
SKIPPED = 77
MARKUP = "</script><!--<img src=x onerror=alert(1)>&amp;"


def large_model() -> onnx.ModelProto:
    """2,000 nodes in residual blocks that share a mask, then a branch and an operator that does not exist."""

    def tensor(name: str, element: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, element, [1])

    def node(kind: str, inputs: list[str], output: str) -> onnx.NodeProto:
        return helper.make_node(kind, inputs, [output], name=output)

    nodes = []
    for i in range(400):
        nodes += [
            node("Sin", [f"x{i}"], f"sin{i}"),
            node("Cos", [f"x{i}"], f"cos{i}"),
            node("Max", [f"sin{i}", "mask"], f"max{i}"),
            node("Min", [f"max{i}", f"cos{i}"], f"min{i}"),
            node("Sub", [f"min{i}", f"x{i}"], f"x{i + 1}"),
        ]
    yes, no = (helper.make_graph([node(kind, ["x400"], kind)], kind, [], [tensor(kind)]) for kind in ("Tan", "Atan"))
    nodes.append(helper.make_node("If", ["flag"], ["chosen"], name="branch", then_branch=yes, else_branch=no))
    nodes.append(helper.make_node("Mystery", ["chosen"], ["y"], name=MARKUP))
    inputs = [tensor("x0"), tensor("mask"), tensor("flag", TensorProto.BOOL)]
    graph = helper.make_graph(nodes, "large", inputs, [tensor("y")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=300)
    if done.returncode != 0:
        sys.exit(f"{command[0]} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def failures_in(browser: str, page: str, call: str, folder: Path) -> list[str]:
    path = folder / "page.html"
    path.write_text(f"{page}<script>{(HERE / 'checks.js').read_text()}report(() => {call});</script>")
    # The page needs no network, so the browser gets none.
    offline = ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    own = [f"--user-data-dir={folder / 'browser'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    window = ["--headless", "--disable-gpu", "--window-size=1200,800"]
    dom = output_of(browser, *window, *offline, *own, "--dump-dom", path)
    verdict = re.search(r'<pre id="failures">(.*?)</pre>', dom)
    return json.loads(html.unescape(verdict[1])) if verdict else [f"{call} gave no verdict"]


def main(infer: str) -> int:
    browser = shutil.which("chromium-headless-shell") or shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        print("no Chromium was found")
        return SKIPPED
    os.environ.update(DBUS_SESSION_BUS_ADDRESS="disabled:", DBUS_SYSTEM_BUS_ADDRESS="disabled:")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large, profile = folder / "large.onnx", folder / "profile.json"
        onnx.save(large_model(), large)
        profile.write_text(output_of(infer, "bench", DIGITS, "--dim", "batch=1", "--time", "0.01", "--profile"))

        page = output_of(infer, "dump-graph", large, "--format=html")
        markup = json.dumps(MARKUP).replace("<", "\\u003c")
        failures = failures_in(browser, page, f"checkLarge({markup})", folder)
        page = output_of(infer, "dump-graph", DIGITS, "--format=html", "--profile", profile)
        failures += failures_in(browser, page, "checkDigits()", folder)
    print("\n".join(failures) or "the pages work")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

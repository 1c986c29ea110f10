#!/usr/bin/env python3
"""Write the node cases of the installed `onnx` package into DIR, in the layout that `infer check` reads."""

import argparse
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase


def serialized(value: Any, port: ValueInfoProto) -> bytes:
    """The message that a value of the port's kind is stored as."""
    kind = port.type.WhichOneof("value")
    if kind == "sequence_type":
        return numpy_helper.from_list(value, port.name).SerializeToString()
    if kind == "optional_type":
        return numpy_helper.from_optional(value, port.name).SerializeToString()
    if kind == "map_type":
        return numpy_helper.from_dict(value, port.name).SerializeToString()
    if isinstance(value, TensorProto):
        return value.SerializeToString()
    return numpy_helper.from_array(np.asarray(value), port.name).SerializeToString()


def write_values(folder: Path, stem: str, values: Sequence[Any], ports: Sequence[ValueInfoProto]) -> None:
    for index, (value, port) in enumerate(zip(values, ports, strict=False)):
        (folder / f"{stem}_{index}.pb").write_bytes(serialized(value, port))


def tolerances(case: TestCase, outputs: Sequence[ValueInfoProto]) -> dict[str, Any]:
    """Those of ONNX's own runner, which allows a bfloat16 output two units in the last place."""
    coarse = [port.name for port in outputs if port.type.tensor_type.elem_type == TensorProto.BFLOAT16]
    by_output = {name: {"rtol": max(case.rtol, 2**-6)} for name in coarse}
    return {"rtol": case.rtol, "atol": case.atol, "outputs": by_output}


def write_case(case: TestCase, folder: Path) -> None:
    assert case.model is not None and case.data_sets is not None
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    (folder / "data.json").write_text(json.dumps(tolerances(case, list(case.model.graph.output))) + "\n")
    for index, (inputs, outputs) in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{index}"
        data_set.mkdir(exist_ok=True)
        write_values(data_set, "input", inputs, list(case.model.graph.input))
        write_values(data_set, "output", outputs, list(case.model.graph.output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, metavar="DIR")
    root = parser.parse_args().dir
    # The cases overflow and divide by zero on purpose.
    warnings.simplefilter("ignore", RuntimeWarning)
    cases = collect_testcases(None)
    for case in cases:
        write_case(case, root / case.name)
    print(f"Wrote {len(cases)} cases into {root}")


if __name__ == "__main__":
    main()

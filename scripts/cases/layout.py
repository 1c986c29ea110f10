"""Writes cases in the layout that `infer check` reads. The generators beside this file share it."""

import argparse
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

Array = NDArray[Any]


@dataclass
class Case:
    name: str
    model: ModelProto
    data_sets: Sequence[tuple[Sequence[Any], Sequence[Any]]]  # Each has the inputs and the expected outputs.
    tolerances: dict[str, Any] = field(default_factory=dict)


def declared(name: str, value: Array) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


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


def write_values(folder: Path, stem: str, values: Sequence[Any], ports: Iterable[ValueInfoProto]) -> None:
    for index, (value, port) in enumerate(zip(values, ports, strict=False)):
        (folder / f"{stem}_{index}.pb").write_bytes(serialized(value, port))


def write_case(case: Case, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    if case.tolerances:
        (folder / "data.json").write_text(json.dumps(case.tolerances) + "\n")
    for index, (inputs, outputs) in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{index}"
        data_set.mkdir()
        write_values(data_set, "input", inputs, case.model.graph.input)
        write_values(data_set, "output", outputs, case.model.graph.output)


def main(description: str, generate: Callable[[], Iterable[Case]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("dir", type=Path, metavar="DIR", help="a new folder for the cases")
    root = parser.parse_args().dir
    cases = list(generate())
    for case in cases:
        write_case(case, root / case.name)
    print(f"Wrote {len(cases)} cases into {root}")

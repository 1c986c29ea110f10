#!/usr/bin/env python3
"""Write the node cases of the installed `onnx` package."""

import warnings
from collections.abc import Iterator

import layout
from onnx import TensorProto
from onnx.backend.test.case.node import collect_testcases


def cases() -> Iterator[layout.Case]:
    # The cases overflow and divide by zero on purpose.
    warnings.simplefilter("ignore", RuntimeWarning)
    for case in collect_testcases(None):
        assert case.model is not None and case.data_sets is not None
        # ONNX's own runner allows a bfloat16 output two units in the last place.
        coarse = [out.name for out in case.model.graph.output if out.type.tensor_type.elem_type == TensorProto.BFLOAT16]
        by_output = {name: {"rtol": max(case.rtol, 2**-6)} for name in coarse}
        tolerances = {"rtol": case.rtol, "atol": case.atol, "outputs": by_output}
        yield layout.Case(case.name, case.model, case.data_sets, tolerances)


if __name__ == "__main__":
    layout.main(__doc__, cases)

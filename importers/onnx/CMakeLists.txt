infer_component(infer_onnx importers/onnx USES infer_layers)

"""`rlr export`: a saved model as an ONNX graph, from the table's columns to the final answer."""

"""The log-odds of the models that take scaled columns.

A writer is given the graph, the fitted classifier and the tensor of scaled columns. It returns the
tensor of log-odds.
"""

import numpy as np
from onnx import TensorProto

from pipelines.columns import Estimator
from pipelines.graphs.writer import DOUBLE, GraphWriter

_ACTIVATIONS = {"relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid", "identity": "Identity"}


def _affine(graph: GraphWriter, rows: str, weights: object, bias: object) -> str:
    return graph("Add", graph("MatMul", rows, weights), bias)


def write_linear(graph: GraphWriter, model: Estimator, design: str) -> str:
    return _affine(graph, design, model.coef_[0], model.intercept_)


def write_naive_bayes(graph: GraphWriter, model: Estimator, design: str) -> str:
    # The difference of two normal log-densities is a quadratic in each column.
    means, variances = model.theta_, model.var_
    constants = np.log(model.class_prior_) - np.sum(np.log(variances) + means**2 / variances, 1) / 2
    squares, linear = -1 / (2 * variances), means / variances
    return graph(
        "Add",
        graph("MatMul", graph("Mul", design, design), squares[1] - squares[0]),
        _affine(graph, design, linear[1] - linear[0], constants[1] - constants[0]),
    )


def write_mlp(graph: GraphWriter, model: Estimator, design: str) -> str:
    for weights, bias in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
        design = graph(_ACTIVATIONS[model.activation], _affine(graph, design, weights, bias))
    return _affine(graph, design, model.coefs_[-1][:, 0], model.intercepts_[-1])


def write_neighbours(graph: GraphWriter, model: Estimator, design: str) -> str:
    """The weighted rate among the nearest rows."""

    def rate(body: GraphWriter, row: str) -> str:
        distances = _affine(body, row, model.directions_, model.norms_)
        nearest = body("TopK", distances, [model.count_], outputs=2, largest=0, sorted=0)
        reach = body("Add", body("ReduceMax", nearest), model.tolerance_)
        near = body("LessOrEqual", distances, reach)
        events, everyone = (
            body("ReduceSum", body("Compress", counts, near), keepdims=0)
            for counts in (model.events_, model.weights_)
        )
        return body("Div", events, everyone)

    return graph.bounded_log_odds(graph.for_each_row(design, rate))


def write_kernel_svm(graph: GraphWriter, model: Estimator, design: str) -> str:
    """A polynomial or radial kernel over the support vectors."""
    machine = model.machine_
    vectors, gamma = machine.support_vectors_, machine.gamma

    def margin(body: GraphWriter, row: str) -> str:
        if machine.kernel == "poly":
            products = _affine(body, row, gamma * vectors.T, machine.coef0)
            kernel = body("Pow", products, float(machine.degree))
        else:
            cross = _affine(body, row, 2 * gamma * vectors.T, -gamma * np.sum(vectors**2, axis=1))
            own = body("Mul", body("ReduceSumSquare", row), gamma)
            kernel = body("Exp", body("Sub", cross, own))
        return _affine(body, kernel, machine.dual_coef_[0], machine.intercept_[0])

    return graph.for_each_row(design, margin)


def write_network(graph: GraphWriter, model: Estimator, design: str) -> str:
    """A convolution or an LSTM, and its linear head."""
    weights = {name: tensor.numpy() for name, tensor in model.reader_.state_dict().items()}

    def gates(part: str) -> np.ndarray:
        """One block a direction, from PyTorch's order of gates (i, f, c, o) to ONNX's."""
        own = [weights[name] for name in weights if name.startswith(f"layer.{part}")]
        return np.stack([np.concatenate(np.take(np.split(w, 4), [0, 3, 1, 2], 0)) for w in own])

    rows = graph("Cast", design, to=TensorProto.FLOAT)
    if model.layer == "cnn":
        filters = weights["layer.weight"], weights["layer.bias"]
        states = graph("Relu", graph("Conv", graph("Unsqueeze", rows, [1]), *filters, pads=[1, 1]))
    else:
        states = graph(
            "LSTM",
            graph("Unsqueeze", graph("Transpose", rows), [2]),
            gates("weight_ih"),
            gates("weight_hh"),
            np.hstack([gates("bias_ih"), gates("bias_hh")]),
            hidden_size=model.width,
            direction="bidirectional" if model.layer == "bilstm" else "forward",
        )
        states = graph("Transpose", states, perm=[2, 0, 1, 3])
    head = (weights[f"head.{part}"][0].astype(np.float64) for part in ("weight", "bias"))
    return _affine(graph, graph("Cast", graph("Flatten", states), to=DOUBLE), *head)

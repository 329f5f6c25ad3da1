"""Rows that are made from other rows."""

from dataclasses import replace

from op_table.runner import flattened


def on_a_copy(row):
    """The row's in-place form, which writes into a copy of the first input."""
    return row.but(function=lambda w, first, *rest: row.in_place(w, first.clone(), *rest))


def overwriting(row, part):
    """The row, after which its "inputs" or "outputs" are zeroed behind the tape's back."""

    def function(w, *tensors):
        inputs = [tensor.clone() for tensor in tensors]
        outputs = [x for x in flattened(row.function(w, *inputs)) if w.is_tensor(x)]
        results = [output.clone() for output in outputs]
        for tensor in inputs if part == "inputs" else outputs:
            if 0 not in tensor.stride():
                tensor.detach().zero_()
        return results

    return row.but(function=function)


def with_one_leaf(row, position):
    """The row, where only the input at `position` requires grad, if there is one."""
    return row.but(inputs=[replace(x, grad=at == position) for at, x in enumerate(row.inputs)])

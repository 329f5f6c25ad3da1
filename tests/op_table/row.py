"""One entry of the op table."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import wherry
from op_table.inputs import DTYPES, Input


@dataclass(frozen=True)
class Difference:
    """A known departure from PyTorch. The parity suite fails if a row that lists it lacks it.

    `aspects` names what may differ, among "error", "shape", "dtype", "strides", "aliasing",
    "requires_grad", "values", "gradients" and "backward" (whether it raises). `when` picks the
    cases (see `cases.Case`). One that is not `everywhere` shows on some processors only.
    """

    reason: str
    aspects: str
    when: Callable = lambda case: True
    everywhere: bool = True


class Row:
    """`function(library, *tensors)` gives a tensor, a number or a sequence of them.

    It must leave its inputs as they are. Each attribute below may be given as an option.
    """

    # The same function, written into its first tensor, which it returns.
    in_place = None
    # The dtypes to try, where the row itself means nothing in the others.
    dtypes = DTYPES
    # The result is drawn from the default generator, so its values are not PyTorch's.
    random = False
    # False where the gradient is by design not the slope of the function, as with `detach`.
    slope = True
    # It may refuse an input that is not contiguous, as `view` does.
    needs_layout = False
    # The call is wrong, and both libraries raise this type.
    raises = None
    # A tuple of `Difference`.
    differences = ()

    def __init__(self, name, function, *inputs, **options):
        self.name, self.function, self.inputs = name, function, inputs
        self._set(options)

    def __repr__(self):
        return self.name

    def but(self, **options):
        """A copy with some options changed."""
        row = copy.copy(self)
        row._set(options)
        return row

    def _set(self, options):
        for option, value in options.items():
            if not hasattr(self, option):
                raise TypeError(f"a row has no option {option!r}")
            setattr(self, option, value)

    @property
    def free_sizes(self):
        sizes = {size for spec in self.inputs for size in (*spec.shape, spec.high)}
        return sorted(size for size in sizes if isinstance(size, str))


def call(path, *arguments, **keywords):
    """The row that calls `library.path`, such as "add", "Tensor.view" or "nn.functional.gelu".

    Descriptions among the arguments, also in lists, become tensors. If `Tensor` has a method of the
    same name with a trailing underscore, that is the row's in-place form.
    """
    inputs = []
    _replace_inputs([arguments, list(keywords.values())], inputs.append)

    def calling(path):
        def function(library, *tensors):
            remaining = iter(tensors)
            positional, named = _replace_inputs(
                [arguments, list(keywords.values())], lambda _: next(remaining)
            )
            return attrgetter(path)(library)(*positional, **dict(zip(keywords, named, strict=True)))

        return function

    shown = [*map(repr, arguments), *(f"{key}={value!r}" for key, value in keywords.items())]
    row = Row(f"{path}({', '.join(shown)})", calling(path), *inputs)
    method = path.removeprefix("Tensor.") + "_"
    if arguments and isinstance(arguments[0], Input) and hasattr(wherry.Tensor, method):
        row.in_place = calling(f"Tensor.{method}")
    return row


def _replace_inputs(value, replace):
    if isinstance(value, (list, tuple)):
        return type(value)(_replace_inputs(item, replace) for item in value)
    return replace(value) if isinstance(value, Input) else value

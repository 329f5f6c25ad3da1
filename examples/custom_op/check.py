"""Check the op against finite differences: from the installed package, or check.py LIBRARY"""

import sys

import wherry

if len(sys.argv) > 1:
    snake = wherry.ops.load_library(sys.argv[1]).snake
else:
    from snake_ops import snake

x = wherry.randn(3, 4, dtype=wherry.float64, requires_grad=True)
wherry.testing.assert_close(snake(x, alpha=2), x + (2 * x).sin() ** 2 / 2)
assert wherry.autograd.gradcheck(snake, (x, 0.7))
assert wherry.autograd.gradgradcheck(snake, (x, 0.7))
print("snake: the values and both derivatives are right")

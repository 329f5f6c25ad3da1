"""Calls every public op with bad arguments, to show that each gives a result or an exception.

The ops are found by looking, so a new one is covered with no edit here. Some calls are blind. The
others change a valid call a little, which gets past an op's first checks. Every call is a line of
Python that runs after `from bad_calls.trial import *`.

    cd tests && python -m bad_calls --seed 7 --calls 100 --only 'conv|pool'
"""

"""Prints each finding and its call, and exits with 1 if there is any."""

import argparse
import gc
import multiprocessing
import re
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import wherry
from bad_calls.children import findings_in
from bad_calls.mutations import bad_calls
from bad_calls.valid import public_ops, valid_calls

parser = argparse.ArgumentParser(prog="python -m bad_calls", description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--calls", type=int, default=12, help="about how many for each op")
parser.add_argument("--only", default="", help="a pattern that the path of an op must contain")
parser.add_argument("--device", default="cpu")
parser.add_argument("--threads", type=int, default=1)
options = parser.parse_args()

warnings.simplefilter("ignore")
wherry.set_num_threads(1)
paths = [path for path in public_ops() if re.search(options.only, path)]


def plan():
    sources = [source for path in paths for source in bad_calls(path, options.seed, options.calls)]
    return sources, sum(bool(valid_calls()[path]) for path in paths)


# Looking for valid calls starts CUDA, after which no child of that process could use it.
with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as planner:
    sources, with_valid = planner.submit(plan).result()
wherry.set_num_threads(options.threads)
gc.freeze()  # Or each child's collector would copy the parent's pages.
count = 0
for finding, source in findings_in(sources, options.device):
    print(f"{finding}\n    {source}", flush=True)
    count += 1
print(f"{len(sources)} calls of {len(paths)} ops, {with_valid} with valid calls: {count} findings")
sys.exit(count > 0)

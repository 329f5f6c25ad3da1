"""What the files in `files/` hold. Run as a module, it writes those that are not there yet.

A file is written once, by the release that brings its format, and is never changed.
"""

import copy
import gzip
import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np

import wherry
from compatibility.scenes import SCENES
from wherry import nn, optim, shards

FILES = Path(__file__).with_name("files")
STEPS_AFTER = 4


def values():
    """One of each kind of object that pickles."""
    grid = wherry.arange(6).view(2, 3)
    dtypes = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 cdouble"
    return {
        **{name: grid.to(getattr(wherry, name)) for name in dtypes.split()},
        "transposed": grid.T,
        "empty": wherry.zeros(0, 3),
        "leaf": wherry.tensor(0.5, requires_grad=True),
        "frozen parameter": nn.Parameter(grid / 2, requires_grad=False),
        "size": grid.shape,
        "dtype": wherry.bfloat16,
        "device": wherry.device("cuda", 1),
        "layout": wherry.strided,
        "memory format": wherry.channels_last,
        "result": grid.max(1),
        "packed sequence": nn.utils.rnn.pack_sequence([grid[0], grid[1, :2]]),
        "function": wherry.tanh,
        "method": wherry.Tensor.add_,
    }


def samples():
    grid = np.arange(6, dtype="float32").reshape(2, 3)
    first = {"cls": 3, "txt": "é", "json": {"a": [1]}, "npy": grid, "ten": [grid], "txt.gz": "z"}
    second = {"pth": {"x": wherry.tensor(grid)}, "pyd": wherry.tensor(grid), "npz": {"x": grid}}
    return [{"__key__": "a", **first}, {"__key__": "folder/" + "b" * 120, **second}]


def weights():
    return {"a.weight": wherry.eye(2), "b.weight": wherry.arange(3, dtype=wherry.bfloat16)}


def _write_scenes(scenes, path):
    """The states after three steps, and what the same objects did next."""
    stored = {}
    for name, scene in scenes.items():
        holders, step = scene()
        for _ in range(3):
            step()
        states = copy.deepcopy([holder.state_dict() for holder in holders])
        stored[name] = {"states": states, "then": [step() for _ in range(STEPS_AFTER)]}
    wherry.save(stored, path)


def _write_pickle(make, path):
    path.write_bytes(gzip.compress(pickle.dumps(make(), protocol=4), mtime=0))


def _layers():
    """Each class of `nn` that has a `forward`, with inputs and its results on them."""
    from bad_calls.trial import evaluate
    from bad_calls.valid import is_layer, valid_calls

    stored = {}
    for path, calls in valid_calls().items():
        if is_layer(path) and calls:
            call = min(calls, key=lambda call: len(repr(call)))
            layer = evaluate(repr(call.function)).eval()
            with wherry.no_grad():
                inputs = evaluate(repr(call.arguments))
                results = layer(*copy.deepcopy(inputs))
            stored[path] = layer, inputs, results
    return stored


def _training():
    """A layer with its optimizer, its schedule and a generator, and the next step's weight."""
    layer, generator = nn.Linear(3, 2), wherry.Generator().manual_seed(1)
    optimizer = optim.AdamW(layer.parameters(), lr=0.1)
    things = layer, optimizer, optim.lr_scheduler.StepLR(optimizer, 1, 0.5), generator
    train(*things)
    return copy.deepcopy(things), train(*things)


def train(layer, optimizer, schedule, generator):
    for _ in range(2):
        optimizer.zero_grad()
        layer(wherry.rand(4, 3, generator=generator)).square().sum().backward()
        optimizer.step()
        schedule.step()
    return layer.weight.detach()


def _write_shard(path):
    with shards.TarWriter(str(path), mtime=0) as writer:
        for sample in samples():
            writer.write(sample)


def cached(items, folder):
    return list(shards.DataPipeline(lambda: iter(items), shards.LMDBCached(folder, 1 << 16)))


def _write_cache(folder):
    cached(samples()[:1], folder)
    (folder / "lock.mdb").unlink()


def _write_index(folder):
    folder.mkdir()
    homes = {key: f"model-{at}.safetensors" for at, key in enumerate(weights(), 1)}
    for key, tensor in weights().items():
        wherry.save({key: tensor}, folder / homes[key])
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}) + "\n")


WRITERS = {
    **{f"{name}.safetensors": partial(_write_scenes, scenes) for name, scenes in SCENES.items()},
    "values_1.pickle.gz": partial(_write_pickle, values),
    "layers_1.pickle.gz": partial(_write_pickle, _layers),
    "training_1.pickle.gz": partial(_write_pickle, _training),
    "shard_1.tar.gz": _write_shard,
    "sample_cache_1": _write_cache,
    "indexed_weights_1": _write_index,
}

if __name__ == "__main__":
    for name, write in WRITERS.items():
        if not (FILES / name).exists():
            write(FILES / name)
            print("wrote", name)

"""Files that earlier releases wrote still open, and mean the same.

Checkpoints, run folders, programs and the state of a pipeline have theirs beside their own tests.
"""

import gzip
import pickle
import shutil

import pytest

import wherry
from compatibility import stored
from compatibility.scenes import SCENES
from compatibility.stored import FILES
from wherry import shards
from wherry.testing import assert_close


def unpickled(name):
    return pickle.loads(gzip.decompress((FILES / name).read_bytes()))


def plain(value):
    """What `==` can compare, with nothing of a tensor left out."""
    if isinstance(value, wherry.Tensor):
        return type(value), value.dtype, value.shape, value.requires_grad, value.tolist()
    if isinstance(value, (list, tuple)):
        return type(value), list(map(plain, value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return (value.dtype, value.tolist()) if hasattr(value, "tolist") else value


def test_every_file_is_there():
    assert {path.name for path in FILES.iterdir()} == set(stored.WRITERS)


@pytest.mark.parametrize(("file", "name"), [(f, name) for f in SCENES for name in SCENES[f]])
def test_a_stored_state_goes_on_as_its_owner_did(file, name):
    saved = wherry.load(FILES / f"{file}.safetensors")[name]
    holders, step = SCENES[file][name]()
    for holder, state in zip(holders, saved["states"], strict=True):
        holder.load_state_dict(state)
    assert_close([step() for _ in range(stored.STEPS_AFTER)], saved["then"])


def test_pickled_values():
    assert plain(unpickled("values_1.pickle.gz")) == plain(stored.values())


@pytest.mark.filterwarnings("ignore::UserWarning")  # Some of the inputs are unusual.
def test_a_pickled_layer_of_each_class_gives_the_same_results():
    layers = unpickled("layers_1.pickle.gz")
    assert len(layers) > 140
    for name, (layer, inputs, results) in layers.items():
        assert_close(
            layer(*inputs), results, equal_nan=True, msg=lambda text, n=name: f"{n}: {text}"
        )
        assert type(layer).__name__ in repr(layer)
        layer.load_state_dict(layer.state_dict())


def test_pickled_training_goes_on():
    things, weight = unpickled("training_1.pickle.gz")
    assert_close(stored.train(*things), weight)


def test_a_shard():
    dataset = shards.WebDataset(str(FILES / "shard_1.tar.gz"), shardshuffle=False)
    for found, written in zip(dataset.decode(allow_pickle=True), stored.samples(), strict=True):
        assert plain({key: found[key] for key in written}) == plain(written)


def test_a_cache_of_samples(tmp_path):
    folder = shutil.copytree(FILES / "sample_cache_1", tmp_path / "cache")
    assert plain(stored.cached([], folder)) == plain(stored.samples()[:1])


def test_weights_with_an_index():
    assert plain(dict(wherry.load(FILES / "indexed_weights_1"))) == plain(stored.weights())

"""Files in PyTorch's formats, put together from opcodes."""

import io
import pickle
import zipfile

import numpy as np

from wherry import _core

FLOATS = np.arange(4, dtype=np.float32).tobytes()


def opcodes(value):
    return pickle.dumps(value, 2)[2:-1]


def archive(body, **members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as zipped:
        for name, contents in {"data.pkl": b"\x80\2" + body + b".", "data/0": FLOATS}.items():
            zipped.writestr(f"folder/{name}", contents)
        for name, contents in members.items():
            zipped.writestr(f"folder/{name}", contents)
    return file.getvalue()


def tensor(offset=0, shape=(4,), strides=(1,), kind=b"Float", key="0", count=4, marks=()):
    storage_id = b"ctorch\n%sStorage\n" % kind + b"".join(map(opcodes, (key, "cpu", count)))
    storage = b"(" + opcodes("storage") + storage_id + b"tQ"
    view = b"".join(map(opcodes, (offset, shape, strides, False, None, *marks)))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + b"tR"


def load_in_cpp(path):
    """Python's `load` would keep a zip for itself."""
    return _core.load_node(bytes(path), lambda tensor, saved: None, None)


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


def containers_of(body):
    head = b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {}))
    return archive(body), b"\x80\2" + body + b".", head + b"\x80\2" + body + b"." + pickle.dumps([])

"""Which GPUs there are, and which is current."""

from __future__ import annotations

from types import SimpleNamespace

from wherry import _core

DeviceLike = _core.device | str | int | None


def named(device: DeviceLike) -> _core.device:
    """The CUDA device that an argument names. With no index it is whichever is current."""
    if device is None or (isinstance(device, int) and device < 0):
        return _core.device("cuda")
    found = _core.device(f"cuda:{device}" if isinstance(device, int) else device)
    if found.type != "cuda":
        raise ValueError(f"a CUDA device is needed, not {found}")
    return found


def _index_to_select(device: DeviceLike) -> int:
    """Negative if the current device is to stay."""
    index = named(device).index
    return -1 if index is None else index


def is_available() -> bool:
    """Whether the back end, a driver and a card are all there. `init()` says which is not."""
    return device_count() > 0


def device_count() -> int:
    """The number of GPUs."""
    return _core.cuda_device_count()


def init() -> None:
    """Start CUDA, as its first use does, or raise an error that says what is missing."""
    current_device()


def is_initialized() -> bool:
    """Whether CUDA has been started."""
    return _core.cuda_is_loaded()


def current_device() -> int:
    """The index of the GPU that "cuda" means on this thread."""
    return _core.cuda_current_device()


def set_device(device: DeviceLike) -> None:
    """Make a GPU current on this thread. A negative index changes nothing."""
    if (index := _index_to_select(device)) >= 0:
        _core.cuda_set_device(index)


class device:
    """Makes a GPU current within a `with` block. None or a negative index changes nothing."""

    def __init__(self, device: DeviceLike) -> None:
        self.idx = _index_to_select(device)
        self._before: list[int] = []

    def __enter__(self) -> None:
        before = current_device() if self.idx >= 0 else -1
        set_device(self.idx)
        self._before.append(before)

    def __exit__(self, *exception: object) -> None:
        set_device(self._before.pop())


class device_of(device):
    """Makes a tensor's GPU current within a `with` block. A CPU tensor changes nothing."""

    def __init__(self, obj: _core.Tensor) -> None:
        super().__init__(obj.get_device())


def synchronize(device: DeviceLike = None) -> None:
    """Wait for every stream of a GPU, and raise the first error that its kernels have found."""
    _core.cuda_synchronize(named(device))


class DeviceProperties(SimpleNamespace):
    """What a GPU is made of. Sizes are in bytes."""

    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int
    max_threads_per_multi_processor: int
    shared_memory_per_block: int
    L2_cache_size: int
    warp_size: int


def get_device_properties(device: DeviceLike = None) -> DeviceProperties:
    """The name, compute capability, memory and multiprocessors of a GPU."""
    numbers = _core.cuda_report(named(device), "properties")
    return DeviceProperties(name=get_device_name(device), **numbers)


def get_device_name(device: DeviceLike = None) -> str:
    """The name of a GPU's model."""
    return _core.device_name(named(device))


def get_device_capability(device: DeviceLike = None) -> tuple[int, int]:
    """The major and minor compute capability of a GPU."""
    properties = get_device_properties(device)
    return properties.major, properties.minor


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU with bfloat16, which every card that Wherry takes has in hardware."""
    return is_available()


def is_tf32_supported() -> bool:
    """Whether there is a GPU with TF32, which every card that Wherry takes has."""
    return is_available()


def is_current_stream_capturing() -> bool:
    """False: only programs capture CUDA graphs, and no Python runs while they do."""
    return False

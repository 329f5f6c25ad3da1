"""Try the parts of an installed Wherry that lean on a library or the system: wherry run THIS_FILE.

It needs nothing but the wheel and its requirements.
"""

import importlib.metadata
import shutil
import tempfile
from pathlib import Path

import torch
from torch import nn, shards, static
from torch.utils.data import DataLoader, TensorDataset


def use_lapack() -> None:
    assert torch.linalg.svdvals(2 * torch.eye(3)).tolist() == [2, 2, 2]
    assert "wherry/lib/libwherry_openblas.so" in Path("/proc/self/maps").read_text()


def train_with_workers() -> nn.Module:
    torch.manual_seed(0)
    images = torch.randn(64, 1, 6, 6)
    data = TensorDataset(images, images.mean((1, 2, 3)).unsqueeze(1))
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.Flatten(), nn.Linear(64, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    loader = DataLoader(data, batch_size=16, num_workers=2, persistent_workers=True)
    for _ in range(30):
        for inputs, targets in loader:
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(inputs), targets)
            loss.backward()
            optimizer.step()
    assert loss.item() < 1e-3, loss
    return model


def save_and_serve(model: nn.Module, folder: Path) -> None:
    for name in "weights.safetensors", "weights.pt":
        torch.save(model.state_dict(), folder / name)
        assert torch.equal(torch.load(folder / name)["0.weight"], model[0].weight)
    images = torch.randn(2, 1, 6, 6)
    static.save_inference_model(folder / "model.wherry", static.capture(model, [images]))
    served = static.load_inference_model(folder / "model.wherry")
    assert torch.allclose(served(images), model(images), atol=1e-5)


def read_compressed_shards(folder: Path) -> None:
    (folder / "samples").mkdir()
    (folder / "samples/a.cls").write_text("7")
    for kind in "gztar", "bztar", "xztar":
        shard = shutil.make_archive(str(folder / "shard"), kind, folder / "samples")
        assert [sample["cls"] for sample in shards.WebDataset(shard).decode()] == [7]


if __name__ == "__main__":
    assert "site-packages" in torch.__file__, torch.__file__
    assert importlib.metadata.version("torch").endswith("+wherry")
    use_lapack()
    with tempfile.TemporaryDirectory() as temporary:
        save_and_serve(train_with_workers(), Path(temporary))
        read_compressed_shards(Path(temporary))

"""Teaches a small network the inside of a circle on an OpenCL device, with no help from the CPU.

WHERRY_PLUGINS=build-opencl/libwherry_opencl.so python examples/opencl/train.py
"""

import wherry
from wherry import nn

wherry.manual_seed(0)
points = wherry.randn(256, 2).to("opencl")
labels = (points.square().sum(1) > 1.4).long()
model = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2)).to("opencl")
optimizer = wherry.optim.Adam(model.parameters(), lr=0.03)

print("training on", wherry.plugins.device_name("opencl"))
with wherry.plugins.fallback("error"):
    for step in range(101):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(points), labels)
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.4f}")

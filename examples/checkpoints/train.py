"""Trains a small model, saving a checkpoint as it goes and resuming from the last one."""

import os
from pathlib import Path

import torch
import torch.distributed as dist

STEPS = int(os.environ.get("STEPS", 1000))
SAVE_EVERY = 50
checkpoint = Path(os.environ["RUN_DIR"], "checkpoint.pt")

on_gpu = torch.cuda.is_available()
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if on_gpu else torch.device("cpu")
dist.init_process_group("nccl" if on_gpu else "gloo", device_id=device if on_gpu else None)

weights, start = torch.zeros(16, device=device), 0
if checkpoint.exists():
    weights, start = torch.load(checkpoint, map_location=device)
print(f"attempt {os.environ['RESTART_ATTEMPT']} starts at step {start}", flush=True)

for step in range(start + 1, STEPS + 1):
    gradient = weights - torch.randn_like(weights)
    dist.all_reduce(gradient)
    weights -= 0.01 * gradient / dist.get_world_size()
    if step % SAVE_EVERY == 0 and dist.get_rank() == 0:
        # A rename is atomic, so a node that dies while saving leaves the previous checkpoint whole.
        partial = checkpoint.with_suffix(".partial")
        torch.save((weights, step), partial)
        partial.replace(checkpoint)

print(f"finished at step {STEPS}", flush=True)
dist.destroy_process_group()

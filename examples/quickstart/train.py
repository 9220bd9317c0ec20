"""Every rank adds its number to an all-reduce, and checks the sum."""

import os
import socket

import torch
import torch.distributed as dist

on_gpu = torch.cuda.is_available()
if on_gpu:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl" if on_gpu else "gloo")
rank, size = dist.get_rank(), dist.get_world_size()

total = torch.tensor([rank], device="cuda" if on_gpu else "cpu")
dist.all_reduce(total)
assert total.item() == sum(range(size))

# The ranks of a node share one log, so the line and its end go in one write.
line = f"rank {rank} of {size} on {socket.gethostname()}: {dist.get_backend()} all-reduce gave {total.item()}\n"
print(line, end="", flush=True)
dist.destroy_process_group()

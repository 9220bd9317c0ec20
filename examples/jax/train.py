"""Every process gathers the numbers of all the others."""

import os

import jax
from jax.experimental import multihost_utils

# JAX reads the coordinator's address from the environment, but not these two.
jax.distributed.initialize(num_processes=int(os.environ["JAX_NUM_PROCESSES"]), process_id=int(os.environ["JAX_PROCESS_ID"]))

gathered = multihost_utils.process_allgather(jax.process_index()).tolist()
assert gathered == list(range(jax.process_count()))
print(f"process {jax.process_index()} of {jax.process_count()} gathered {gathered}", flush=True)

"""Sums a tensor over two processes with NCCL.

softwarp run --gpu a100:2 torchrun --standalone --nproc-per-node 2 two_cards.py
"""

import os

import torch
import torch.distributed as dist


def main() -> None:
    card = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl", device_id=card)
    values = torch.arange(3, device=card) + 10 * dist.get_rank()
    dist.all_reduce(values)
    if dist.get_rank() == 0:
        print(values.tolist())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

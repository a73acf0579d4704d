"""Agreeing with the other ranks of torch.distributed. PyTorch is not imported: such a job has it."""

import sys
from typing import Any


def any_rank(flag: bool, group: Any) -> bool:
    """Whether it is set on any rank of `group`. None stands for all of them, and False for this one alone."""
    distributed = sys.modules.get("torch.distributed")
    if (
        group is False
        or distributed is None
        or not distributed.is_available()
        or not distributed.is_initialized()
    ):
        return flag
    if distributed.get_world_size(group) <= 1:
        return flag
    # Where the group has a backend for the host, no device need be waited for.
    device = distributed.distributed_c10d._get_object_coll_device(group)
    flags = sys.modules["torch"].tensor([int(flag)], device=device)
    distributed.all_reduce(flags, group=group)
    return bool(flags.item())

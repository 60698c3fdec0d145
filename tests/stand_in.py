"""A stand-in for a GPU: torch's meta device, with real values kept on the side.

Like CUDA, it refuses an operation that mixes its tensors with the host's. It also lists each
transfer, either way, since on a GPU the host would wait there.
"""

import traceback
from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten, DEVICE, HOST = torch.ops.aten, torch.device("meta"), torch.device("cpu")
MAY_MIX = (aten.copy_.default, aten.index.Tensor, aten.index_put_.default)
READS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class StandIn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.values, self.shells, self.transfers = {}, {}, []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        there = any(each.is_meta for each in tensors)
        stays = torch.device(kwargs.get("device") or (DEVICE if there else HOST)) == DEVICE
        if not (there or stays):
            return op(*args, **kwargs)
        mixes = any(each.ndim and not each.is_meta for each in tensors)
        if there and mixes and op not in MAY_MIX:
            raise RuntimeError(f"{op} got tensors on two devices")
        if op is aten.copy_.default or op is aten.index.Tensor:
            if op is aten.index.Tensor and not args[0].is_meta:
                raise RuntimeError("the indices are on the device, and the tensor is not")
            stays = args[0].is_meta
        if mixes or not stays or self._reads(op, tensors):
            frames = (frame.f_code for frame, _ in traceback.walk_stack(None))
            ours = (
                f.co_name for f in frames if "/pointshift/" in f.co_filename and f.co_name[0] != "<"
            )
            self.transfers.append(next(ours, str(op)))
        if "device" in kwargs:
            kwargs["device"] = HOST
        given, real = {}, lambda each: given.setdefault(id(each), (self.real(each), each))[0]
        result = op(
            *tree_map_only(torch.Tensor, real, args), **tree_map_only(torch.Tensor, real, kwargs)
        )
        same = {id(value): each for value, each in given.values()}
        if op._schema.is_mutable:
            return tree_map_only(torch.Tensor, lambda t: same.get(id(t), t), result)
        return tree_map_only(torch.Tensor, self.shell, result) if stays else result

    def real(self, tensor):
        if not tensor.is_meta:
            return tensor
        return _view(self.values[tensor.untyped_storage()], tensor, HOST)

    def shell(self, tensor):
        storage = tensor.untyped_storage()
        if storage not in self.shells:
            self.shells[storage] = torch.UntypedStorage(storage.nbytes(), device=DEVICE)
            self.values[self.shells[storage]] = storage
        return _view(self.shells[storage], tensor, DEVICE)

    @staticmethod
    def _reads(op, tensors):
        if op is aten.index.Tensor:
            return any(each.dtype == torch.bool for each in tensors[1:])
        return bool(READS & set(op.tags))


class _Constructors(TorchFunctionMode):
    """These would put no values on the meta device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.new_tensor:
            kwargs = {"dtype": args[0].dtype, "device": args[0].device} | kwargs
            function, args = torch.tensor, args[1:]
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device"):
            return function(*args, **kwargs | {"device": HOST}).to(kwargs["device"])
        return function(*args, **kwargs)


def _view(storage, like, device):
    empty = torch.empty(0, dtype=like.dtype, device=device)
    return empty.set_(storage, like.storage_offset(), like.shape, like.stride())


@contextmanager
def stand_in():
    with _Constructors(), StandIn() as device:
        yield device

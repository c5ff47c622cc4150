"""The gradient step: summed over ranks, clipped, then Muon or Adam."""

from typing import Any

import torch
from torch import Tensor

from drive.config.run import TrainConfig
from drive.policies.network import MisfitError, Network
from drive.storage.checkpoint import Arrays
from drive.train.ranks import Ranks

MOMENTUM = 0.9
NEGLIGIBLE = 1e-15  # its square is still a normal float


def orthogonalize(matrices: Tensor) -> Tensor:
    """A stack of wide matrices, with singular values of at most 1, which are pushed to about 1.

    This is the Newton-Schulz iteration.
    """
    x = matrices
    for _ in range(4):
        gram = x.bmm(x.mT)
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


class _Stack:
    """Matrices with one height. Columns of zeros give them one width, and have no other effect."""

    def __init__(self, matrices: list[Tensor]) -> None:
        wide = [_wide(matrix) for matrix in matrices]
        widest = max(matrix.shape[1] for matrix in wide)
        self.values = wide[0].new_zeros(len(wide), len(wide[0]), widest)
        # Each matrix, with its part of `values` in its own shape.
        self.slots = [
            (matrix, slot[:, : turned.shape[1]] if turned is matrix else slot[:, : len(matrix)].T)
            for matrix, turned, slot in zip(matrices, wide, self.values, strict=True)
        ]


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al., 2024), with products in `dtype`.

    Torch's takes one matrix at a time, and always bfloat16, which is slow on most CPUs.
    """

    def __init__(self, matrices: list[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype
        heights = sorted({min(matrix.shape) for matrix in matrices})
        self._stacks = [_Stack([m for m in matrices if min(m.shape) == h]) for h in heights]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate, decay = (self.param_groups[0][key] for key in ("lr", "weight_decay"))
        for stack in self._stacks:
            for matrix, slot in stack.slots:
                state, gradient = self.state[matrix], matrix.grad
                assert gradient is not None
                if not state:
                    state["momentum"] = torch.zeros_like(matrix)
                momentum = state["momentum"].lerp_(gradient, 1 - MOMENTUM)
                torch.lerp(gradient, momentum, MOMENTUM, out=slot)
            norms = torch.linalg.vector_norm(stack.values, dim=(1, 2), keepdim=True).add_(1e-12)
            stack.values.copy_(orthogonalize(stack.values.div_(norms).to(self._dtype)))
            for matrix, slot in stack.slots:
                # This factor gives the step the size of Adam's, so that both share a learning rate.
                size = 0.2 * max(matrix.shape) ** 0.5 * rate
                matrix.mul_(1 - rate * decay).sub_(slot, alpha=size)


class Optimizers:
    def __init__(self, network: Network, config: TrainConfig, ranks: Ranks) -> None:
        self._ranks, self._max_norm = ranks, config.max_grad_norm
        self._parameters = network.trained_parameters()
        # All gradients are views of one tensor: one call sums them, and one clips them.
        sizes = [parameter.numel() for parameter in self._parameters.values()]
        self.gradient = torch.zeros(sum(sizes), device=ranks.device)
        hidden: list[Tensor] = []
        others: list[Tensor] = []
        parts = self.gradient.split(sizes)
        matrices = network.hidden_matrices()
        for parameter, part in zip(self._parameters.values(), parts, strict=True):
            parameter.grad = part.view_as(parameter)
            (hidden if parameter in matrices else others).append(parameter)
        decay = config.weight_decay
        self._optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(others, fused=True)]
        if hidden and config.optimizer == "muon":
            self._optimizers.append(Muon(hidden, decay, network.input_type))
        elif hidden:
            self._optimizers.append(torch.optim.AdamW(hidden, weight_decay=decay, fused=True))

    def step(self, learning_rate: float) -> None:
        self._ranks.add_up(self.gradient)
        self.gradient *= (self._max_norm / self.gradient.norm()).clamp(max=1)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()
        self.gradient.zero_()

    @torch.no_grad()
    def zero_negligible_values(self) -> None:
        """What belongs to a dead unit decays into subnormal floats, which slow Intel's CPUs down.

        The CPU's own switch for this would also change the results of the simulator.
        """
        for optimizer in self._optimizers:
            for parameter, state in optimizer.state.items():
                for key, values in {"weights": parameter, **state}.items():
                    least = NEGLIGIBLE**2 if key == "exp_avg_sq" else NEGLIGIBLE
                    values.masked_fill_(values.abs() < least, 0)

    def arrays(self) -> Arrays:
        return {
            f"{name}/{key}": value.cpu().numpy().copy()
            for optimizer in self._optimizers
            for name, parameter in self._parameters.items()
            for key, value in optimizer.state.get(parameter, {}).items()
        }

    def load_arrays(self, arrays: Arrays) -> None:
        for label, array in arrays.items():
            name, _, key = label.partition("/")
            parameter = self._parameters.get(name)
            if parameter is None or array.shape != (() if key == "step" else parameter.shape):
                raise MisfitError(f"its optimizer/{label} does not fit the network")
            for optimizer in self._optimizers:
                if any(parameter is own for own in optimizer.param_groups[0]["params"]):
                    optimizer.state[parameter][key] = torch.tensor(array, device=parameter.device)

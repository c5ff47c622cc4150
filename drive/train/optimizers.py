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


def orthogonalize(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values pushed to about 1, by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al., 2024). Torch's uses bfloat16, slow on most CPUs."""

    def __init__(self, matrices: list[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        for matrix in group["params"]:
            state = self.state[matrix]
            if not state:
                state["momentum"] = torch.zeros_like(matrix)
            momentum = state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM)
            direction = orthogonalize(matrix.grad.lerp(momentum, MOMENTUM))
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            # This factor gives the step the size of Adam's, so that both share a learning rate.
            matrix.sub_(direction, alpha=0.2 * max(matrix.shape) ** 0.5 * group["lr"])


class Optimizers:
    def __init__(self, network: Network, config: TrainConfig, ranks: Ranks) -> None:
        self._ranks, self._max_norm = ranks, config.max_grad_norm
        self._parameters = network.trained_parameters()
        # All gradients are views of one tensor: one call sums them, and one clips them.
        sizes = [parameter.numel() for parameter in self._parameters.values()]
        self._gradient = torch.zeros(sum(sizes), device=ranks.device)
        hidden: list[Tensor] = []
        others: list[Tensor] = []
        parts = self._gradient.split(sizes)
        matrices = network.hidden_matrices()
        for parameter, part in zip(self._parameters.values(), parts, strict=True):
            parameter.grad = part.view_as(parameter)
            (hidden if parameter in matrices else others).append(parameter)
        decay = config.weight_decay
        self._optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(others, fused=True)]
        if hidden and config.optimizer == "muon":
            self._optimizers.append(Muon(hidden, decay))
        elif hidden:
            self._optimizers.append(torch.optim.AdamW(hidden, weight_decay=decay, fused=True))

    def step(self, learning_rate: float) -> None:
        self._ranks.add_up(self._gradient)
        self._gradient *= (self._max_norm / self._gradient.norm()).clamp(max=1)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()
        self._gradient.zero_()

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

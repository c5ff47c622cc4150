"""Acting and learning for the usual network, an MLP with discrete actions, in few torch calls.

For so small a network, a call costs about as much as its arithmetic. So weights are converted
once and not in each pass, and gradients are worked out by hand. The results are those of `Network`,
`TwoChoices` and `ppo_loss` under autograd, up to rounding.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drive.config.run import TrainConfig
from drive.policies.network import Network
from drive.train.transfer import upload

_relu_backward = torch.ops.aten.threshold_backward.grad_input


class _Pass(NamedTuple):
    inputs: list[Tensor]  # of each layer, the head's last
    logs: Tensor
    values: Tensor  # [1, samples]


def fused(network: Network) -> "FusedMlp | None":
    return FusedMlp(network) if network.is_plain_mlp and network.choices else None


class FusedMlp:
    """It works on a copy of the network's weights, which `refresh` brings up to date."""

    def __init__(self, network: Network) -> None:
        assert network.choices
        self._sizes = [*network.choices, 1]
        parameters = [parameter.detach() for parameter in network.parameters()]
        self._sources = [parameter.flatten() for parameter in parameters]
        self._first, self._gains = parameters[0], network.body.gains
        self._head_bias = parameters[-1][:, None]
        device, dtype = self._first.device, network.input_type

        def flat_and_layers() -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
            sizes = [parameter.numel() for parameter in parameters]
            flat = self._first.new_zeros(sum(sizes), dtype=dtype)
            parts = [part.view_as(p) for part, p in zip(flat.split(sizes), parameters, strict=True)]
            return flat, list(zip(parts[::2], parts[1::2], strict=True))

        self._weights, self._layers = flat_and_layers()
        self._gradient, self._layer_gradients = flat_and_layers()
        self._has_fused_layer = (
            (device.type, dtype) == ("cpu", torch.bfloat16)
            and torch.backends.mkldnn.is_available()
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )

        # The rows of `logs` hold the choices along the car, and then those across it.
        along, across = network.choices
        half = np.repeat([0, 1], network.choices)
        same_half = half[:, None] == half
        inner = np.flatnonzero(half[:-1] == half[1:])  # all choices but the last of each half
        sums_less_draw = np.hstack([np.tril(same_half), -np.eye(2)[half]])[inner]
        self._same_half, self._sums_less_draw, self._strides = (
            upload(table.astype(np.float32), device)
            for table in (same_half, sums_less_draw, np.array([[across, 1]])[:, half[inner]])
        )
        rows = np.indices(network.choices).reshape(2, -1) + np.array([[0], [along]])
        self._rows_of_action = upload(rows, device)
        self.refresh()

    def refresh(self) -> None:
        self._weights.copy_(torch.cat(self._sources))
        self._layers[0][0].copy_(self._first * self._gains)

    def _forward(self, seen: Tensor) -> _Pass:
        inputs = [seen]
        for weight, bias in self._layers[:-1]:
            inputs.append(
                torch.ops.mkldnn._linear_pointwise(inputs[-1], weight, bias, "relu", [], "")
                if self._has_fused_layer
                else torch.nn.functional.linear(inputs[-1], weight, bias).relu_()
            )
        outputs = self._layers[-1][0].mm(inputs[-1].T).float().add_(self._head_bias)
        along, across, values = outputs.split_with_sizes(self._sizes)
        return _Pass(inputs, torch.cat([along.log_softmax(0), across.log_softmax(0)]), values)

    def logs(self, seen: Tensor) -> Tensor:
        """As in `TwoChoices`."""
        return self._forward(seen).logs

    def act(self, seen: Tensor, generator: torch.Generator) -> Tensor:
        """[3, samples]: the value, the action that was drawn, and its log-probability."""
        _, logs, values = self._forward(seen)
        draws = torch.rand(2, logs.shape[1], generator=generator, device=logs.device)
        passed = self._sums_less_draw.mm(torch.cat([logs.exp(), draws])).le_(0)
        actions = self._strides.mm(passed)
        rows = self._rows_of_action.gather(1, actions.long().expand(2, -1))
        return torch.cat([values, actions, logs.gather(0, rows).sum(0, keepdim=True)])

    def learn(
        self,
        seen: Tensor,
        actions: Tensor,
        targets: Tensor,
        usual: Tensor | None,
        config: TrainConfig,
        gradient: Tensor,
    ) -> Tensor:
        """Write the `gradient` of `ppo_loss` by all parameters in turn, and return its terms.

        `usual` holds the anchor's `logs`, and is overwritten.
        """
        self.refresh()
        inputs, logs, values = self._forward(seen)
        advantages, returns, weights, old_logprobs = targets.unbind()
        rows = self._rows_of_action.index_select(1, actions)
        log_ratio = logs.gather(0, rows).sum(0).sub_(old_logprobs)
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - config.clip_coef, 1 + config.clip_coef)
        gain = ratio * advantages
        least = torch.minimum(gain, clipped * advantages)
        error = values[0] - returns

        # This leaves out a multiple of `chances`, which the softmax would cancel.
        chances = logs.exp()
        by_logs = chances * logs
        negentropy = by_logs.sum(0)
        by_logs *= config.ent_coef
        if usual is None:
            divergence = torch.zeros_like(ratio)
        else:
            usual_chances = usual.exp()
            by_logs.sub_(usual_chances, alpha=config.anchor_weight)
            divergence = usual.sub_(logs).mul_(usual_chances).sum(0)
        by_logs.scatter_add_(0, rows, torch.where(gain == least, -gain, 0).expand(2, -1))
        self._backward(inputs, chances, by_logs, error * config.vf_coef, weights, gradient)

        terms = [-least, error.square_().mul_(0.5), negentropy.neg_()]
        terms += [(ratio - log_ratio).sub_(1), ratio.ne_(clipped), divergence]
        return torch.stack(terms).mv(weights)

    def imitate(self, seen: Tensor, actions: Tensor, weight: float, gradient: Tensor) -> None:
        """Write the `gradient` of the actions' negative log-likelihood, times `weight`."""
        self.refresh()
        inputs, logs, values = self._forward(seen)
        rows = self._rows_of_action.index_select(1, actions)
        by_logs = torch.zeros_like(logs).scatter_(0, rows, -1.0)
        self._backward(inputs, logs.exp(), by_logs, values[0].zero_(), weight, gradient)

    def _backward(
        self,
        inputs: list[Tensor],
        chances: Tensor,
        by_logs: Tensor,
        by_values: Tensor,
        weights: Tensor | float,
        gradient: Tensor,
    ) -> None:
        """From the derivatives of each sample's loss by its log-probabilities and its value."""
        by_logits = by_logs.addcmul_(chances, self._same_half.mm(by_logs), value=-1)
        by_outputs = torch.cat([by_logits, by_values[None]]).mul_(weights).to(inputs[0].dtype).T
        for layer in reversed(range(len(inputs))):
            by_weight, by_bias = self._layer_gradients[layer]
            torch.mm(by_outputs.T, inputs[layer], out=by_weight)
            torch.sum(by_outputs, 0, out=by_bias)
            if layer:
                by_inputs = by_outputs.mm(self._layers[layer][0])
                by_outputs = _relu_backward(by_inputs, inputs[layer], 0, grad_input=by_inputs)
        gradient.copy_(self._gradient)
        gradient[: self._first.numel()].view_as(self._first).mul_(self._gains)

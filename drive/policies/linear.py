"""The layer that the built-in networks are made of."""

from torch import Tensor, nn


class Linear(nn.Linear):
    """It computes in the type of its input, whatever that of its weights."""

    def forward(self, inputs: Tensor, gains: Tensor | None = None) -> Tensor:
        """The inputs count as multiplied by `gains`."""
        weight = self.weight if gains is None else self.weight * gains
        return nn.functional.linear(inputs, weight.to(inputs.dtype), self.bias.to(inputs.dtype))


def linear(inputs: int, outputs: int, gain: float = 2**0.5) -> Linear:
    layer = Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / inputs**0.5)
    nn.init.zeros_(layer.bias)
    return layer

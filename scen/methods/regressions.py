"""Logistic regressions for states and for objects."""

from collections.abc import Callable

import torch
from torch import Tensor

from scen.acceleration import linear
from scen.methods.standardiser import mean_and_scale, sample, variances_and_axes

_ITERATIONS = 30  # For each penalty, which starts from the solution of the one before.


class Regressions:
    """Both regressions on standardised inputs, solved together by L-BFGS.

    They are solved along the inputs' principal axes, each scaled by its curvature. That leaves the solution
    as it is, and reaches it in a fraction of the iterations.
    """

    def __init__(self, inputs: Tensor, counts: list[int], loss: Callable[[Tensor, Tensor], Tensor]) -> None:
        """`counts` are those of the states and the objects, and `loss` takes the logits of both."""
        self._counts, self._loss = counts, loss
        self._mean, self._scale = mean_and_scale(sample(inputs))
        standard = (inputs - self._mean).div_(self._scale)
        self._variances, self._axes = variances_and_axes(standard)
        self._inputs = standard @ self._axes
        self._weight = inputs.new_zeros(inputs.shape[1], sum(self._counts))
        self._bias = inputs.new_zeros(sum(self._counts), requires_grad=True)

    def solve(self, penalty: float) -> dict[str, Tensor]:
        """The weight and the bias of a linear layer on the raw inputs."""
        stretch = (self._variances / max(self._counts) + penalty).rsqrt()[:, None]
        free = (self._weight / stretch).requires_grad_()
        bias_stretch = max(self._counts) ** 0.5
        solver = torch.optim.LBFGS(
            [free, self._bias], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
        )

        def objective() -> Tensor:
            solver.zero_grad()
            weight = free * stretch
            logits = linear(self._inputs, weight.T, self._bias * bias_stretch).split(self._counts, dim=1)
            loss: Tensor = self._loss(*logits) + penalty / 2 * weight.square().sum()
            loss.backward()
            return loss

        solver.step(objective)
        self._weight = free.detach() * stretch
        weight = (self._axes @ self._weight).T / self._scale
        return {"weight": weight, "bias": self._bias.detach() * bias_stretch - weight @ self._mean}

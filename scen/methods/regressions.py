"""Logistic regressions for states and for objects."""

from collections.abc import Callable

import torch
from torch import Tensor

from scen.acceleration import linear
from scen.methods.standardiser import mean_and_scale, sample, variances_and_axes

_ITERATIONS = 30  # For each penalty, which starts from the solution of the one before.
_ROWS_AT_ONCE = 2048


class Regressions:
    """Both regressions on standardised inputs, solved together by L-BFGS.

    They are solved along the inputs' principal axes, each scaled by its curvature. That leaves the solution
    as it is, and reaches it in a fraction of the iterations.
    """

    def __init__(
        self, inputs: Tensor, counts: list[int], loss: Callable[..., Tensor], *labels: Tensor
    ) -> None:
        """`counts` are those of the states and the objects. `loss` is a mean over rows.

        It takes the logits of both, and then the same rows of `labels`. With those, it is given a block
        of rows at a time, so that memory does not grow with their number.
        """
        self._counts, self._loss, self._count = counts, loss, len(inputs)
        size = _ROWS_AT_ONCE if labels else len(inputs)
        self._blocks = list(zip(*(each.split(size) for each in (inputs, *labels)), strict=True))
        self._mean, self._scale = mean_and_scale(sample(inputs))
        standard = (self._centred(rows).div_(self._scale) for rows in sample(inputs).split(_ROWS_AT_ONCE))
        self._variances, axes = variances_and_axes(standard)
        self._axes = axes / self._scale[:, None]  # They take centred inputs.
        self._weight = axes.new_zeros(inputs.shape[1], sum(self._counts))
        self._bias = axes.new_zeros(sum(self._counts), requires_grad=True)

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
            layer = (self._axes @ weight).T.contiguous(), self._bias * bias_stretch
            loss, gradients = self._loss_and_gradients(*layer)
            cost = penalty / 2 * weight.square().sum()
            torch.autograd.backward([cost, *layer], [None, *gradients])
            return loss + cost.detach()

        solver.step(objective)
        self._weight = free.detach() * stretch
        weight = (self._axes @ self._weight).T
        return {"weight": weight, "bias": self._bias.detach() * bias_stretch - weight @ self._mean}

    def _loss_and_gradients(self, *layer: Tensor) -> tuple[Tensor, list[Tensor | None]]:
        """Over all rows, of a weight and a bias on the centred inputs."""
        weight, bias = (each.detach().requires_grad_() for each in layer)
        # Made first. A small tensor kept from each block would stop the heap from reusing the block's memory.
        shares = weight.new_empty(len(self._blocks))
        for place, (rows, *labels) in enumerate(self._blocks):
            logits = linear(self._centred(rows), weight, bias).split(self._counts, dim=1)
            share = self._loss(*logits, *labels) * (len(rows) / self._count)
            share.backward()
            shares[place] = share.detach()
        return shares.sum(), [weight.grad, bias.grad]

    def _centred(self, rows: Tensor) -> Tensor:
        return rows.to(torch.float32, copy=True).sub_(self._mean)

"""NN logit I in float64 PyTorch under its own L-BFGS."""

import numpy as np
import torch

from benchmarks.peers.race import ITERATIONS, MEMORY, Climb, Network, Watch, run_race


def prepare(network: Network) -> Climb:
    """A climb on the loss for each case, the scale that the default tolerances suit."""
    inputs = torch.from_numpy(network.inputs).flatten(1)
    closed, chosen, dummies = map(torch.tensor, (network.closed, network.chosen, network.dummies))

    def loss(theta: torch.Tensor, watch: Watch) -> torch.Tensor:
        weights, thresholds, outputs, constants = network.split(theta)
        hidden = torch.addmm(thresholds[:, None], weights, inputs).sigmoid_()
        utility = (outputs @ hidden).view_as(closed) + (dummies @ constants)[:, None]
        fit = (utility + closed).log_softmax(0).gather(0, chosen).sum()
        watch(fit.item())
        penalty = network.penalty / 2 * theta[: network.penalised].square().sum()
        return (penalty - fit) / chosen.numel()

    def climb(start: np.ndarray, watch: Watch) -> None:
        theta = torch.tensor(start, requires_grad=True)
        optimiser = torch.optim.LBFGS(
            [theta], max_iter=ITERATIONS, history_size=MEMORY, line_search_fn="strong_wolfe"
        )

        def closure() -> torch.Tensor:
            optimiser.zero_grad()
            value = loss(theta, watch)
            value.backward()
            return value

        optimiser.step(closure)

    return climb


if __name__ == "__main__":
    torch.optim.LBFGS([torch.zeros(1)]).zero_grad()  # the first optimiser imports much more
    run_race(prepare)

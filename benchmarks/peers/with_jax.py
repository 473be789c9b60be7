"""NN logit I as a jitted float64 JAX gradient under SciPy's L-BFGS."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from benchmarks.peers.race import ITERATIONS, MEMORY, Climb, Network, Watch, run_race


def prepare(network: Network) -> Climb:
    """A climb that compiles on its first step, and once only."""
    # Arguments, since XLA is slow to compile large constants.
    data = jax.device_put((network.inputs, network.closed, network.chosen))

    def loss(theta: jax.Array, data: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        inputs, closed, chosen = data
        weights, thresholds, outputs, constants = network.split(theta)
        hidden = jax.nn.sigmoid(jnp.tensordot(weights, inputs, 1) + thresholds[:, None, None])
        utility = jnp.tensordot(outputs, hidden, 1) + (network.dummies @ constants)[:, None]
        fit = jnp.take_along_axis(jax.nn.log_softmax(utility + closed, axis=0), chosen, 0).sum()
        return network.penalty / 2 * jnp.square(theta[: network.penalised]).sum() - fit, fit

    evaluate = jax.jit(jax.value_and_grad(loss, has_aux=True))

    def objective(theta: np.ndarray, watch: Watch) -> tuple[float, np.ndarray]:
        (value, fit), gradient = evaluate(theta, data)
        watch(float(fit))
        return float(value), np.asarray(gradient)

    def climb(theta: np.ndarray, watch: Watch) -> None:
        options = {"maxiter": ITERATIONS, "maxcor": MEMORY}
        minimize(objective, theta, args=(watch,), jac=True, method="L-BFGS-B", options=options)

    return climb


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    jax.devices()  # starting the back end counts as importing
    with threadpool_limits(1, "blas"):  # SciPy's idle threads would spin against XLA's
        run_race(prepare)

"""The same Boltzmann fits in batched PyTorch, on CUDA if there is a card: Newton for the full policy, then
BFGS for many subsets at once, started from its quadratic model. Both sides are timed with rows in host memory.
"""

import os
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from common import Array, Psi, check_agreement, main, read, row, statistics

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIZE = os.environ.get("PSI_SIZE", "large")
# Rows × subsets × actions in one set of temporaries.
CHUNK = 1 << (29 if DEVICE == "cuda" else 20)


def evaluate(x: Tensor, actions: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Log-likelihoods and gradients for weights of shape (subsets, actions − 1, columns)."""
    subsets, outputs, columns = weights.shape
    value, gradient = torch.zeros_like(weights[:, 0, 0]), torch.zeros_like(weights)
    flat, step = weights.float().reshape(-1, columns), max(1, CHUNK // (subsets * (outputs + 1)))
    for rows, taken in zip(torch.split(x, step), torch.split(actions, step), strict=True):
        log_p = torch.nn.functional.pad((flat @ rows.T).view(subsets, outputs, -1), (0, 0, 1, 0)).log_softmax(1)
        value += log_p.gather(1, taken.expand(subsets, 1, -1)).sum((1, 2), dtype=torch.float64)
        residual = torch.nn.functional.one_hot(taken, outputs + 1).T[1:] - log_p[:, 1:].exp()
        gradient += (residual.reshape(subsets * outputs, -1) @ rows).view_as(weights)
    return value, gradient.flatten(1)


def newton(x: Tensor, actions: Tensor, outputs: int) -> tuple[Tensor, Tensor]:
    weights = torch.zeros(outputs, x.shape[1], dtype=torch.float64, device=DEVICE)
    while True:
        information = torch.zeros(weights.numel(), weights.numel(), dtype=torch.float64, device=DEVICE)
        for rows in torch.split(x, max(1, CHUNK // weights.numel())):
            p = torch.nn.functional.pad(rows @ weights.float().T, (1, 0)).softmax(1)[:, 1:]
            spread = (p[:, :, None] * rows[:, None, :]).flatten(1)
            blocks = torch.split(spread.T @ rows, x.shape[1])
            information += torch.block_diag(*blocks) - spread.T @ spread  # type: ignore[no-untyped-call]
        gradient = evaluate(x, actions, weights[None])[1][0]
        step = torch.linalg.solve(information, gradient)
        weights += step.view_as(weights)
        if gradient @ step < 1e-2:
            return weights, information


def bfgs(x: Tensor, actions: Tensor, full: Tensor, information: Tensor, kept: Tensor) -> Tensor:
    """Each subset's greatest log-likelihood. `kept` is subsets × columns."""
    free = kept.repeat(1, len(full)).double()
    pairs = free[:, :, None] * free[:, None, :]
    inverse = torch.linalg.inv(information * pairs + torch.diag_embed(1 - free)) * pairs
    weights = inverse @ (information @ full.flatten())
    value, gradient = evaluate(x, actions, weights.view(-1, *full.shape))
    ceiling, identity = evaluate(x, actions, full[None])[0], torch.eye(full.numel(), device=DEVICE)
    for _ in range(50):
        step = (inverse @ gradient[:, :, None])[:, :, 0]
        promised = (step * gradient).sum(1) / 2
        active = promised > 0.05 * (0.01 + 2e-4 * (ceiling - value))
        if not active.any():
            break
        weights[active] += step[active]
        value[active], reached = evaluate(x, actions, weights[active].view(-1, *full.shape))
        s, y = step[active][:, :, None], ((gradient[active] - reached) * free[active])[:, :, None]
        left = identity - s @ y.mT / (s.mT @ y)
        inverse[active], gradient[active] = left @ inverse[active] @ left.mT + s @ s.mT / (s.mT @ y), reached
    reachable: torch.Tensor = value + promised
    return reachable


def timed_statistics(log: Path, masks: Array, subsets: int) -> tuple[float, Array]:
    """λ for each of `masks`, and the seconds for the full policy and `subsets` such fits."""
    features, taken = read(log)
    whole = np.vstack([np.ones(features.shape[1]), masks])
    kept = torch.nn.functional.pad(torch.tensor(whole, device=DEVICE), (0, 1), value=1)
    torch.linalg.inv(torch.eye(9, device=DEVICE) @ torch.eye(9, device=DEVICE))

    began = time.perf_counter()
    x = torch.nn.functional.pad(torch.from_numpy(features).to(DEVICE), (0, 1), value=1)
    actions = torch.from_numpy(taken).to(DEVICE).long()
    full, information = newton(x, actions, int(taken.max()))
    fitted = time.perf_counter()
    values = bfgs(x, actions, full, information, kept).cpu().numpy()
    seconds = fitted - began + (time.perf_counter() - fitted) * (subsets + 1) / len(whole)
    return seconds, 2 * (values[0] - values[1:])


def compare(psi: Psi, workload: str, exhaustive: bool) -> None:
    (run,) = psi.run("bench", "--backend", "gpu", "--size", SIZE, "--workload", workload)["runs"]
    count = run["features"]
    log = psi.synth("--rows", run["rows"], "--features", count, "--actions", run["actions"])
    ours = statistics(psi.run("identify", log, "--backend", "gpu"))
    # The first subsets drop one feature each.
    masks = 1 - np.eye(count)
    if exhaustive:
        masks = np.vstack([masks, np.random.default_rng(0).random((min(2**count, 2048) - count - 1, count)) < 0.5])
    seconds, theirs = timed_statistics(log, masks, 2**count - 1 if exhaustive else count)
    check_agreement(ours, theirs[:count], 0.1, 1e-3)
    ratio = f"{seconds / run['seconds']:.2f}×"
    row([workload, f"psi {run['seconds']:.2f} s", f"PyTorch on {DEVICE} {seconds:.2f} s", ratio])


def simplified(psi: Psi) -> None:
    compare(psi, "simplified-boltzmann", exhaustive=False)


def exhaustive(psi: Psi) -> None:
    """PyTorch is timed on at most 2,048 subsets, and scaled up."""
    compare(psi, "exhaustive-boltzmann", exhaustive=True)


if __name__ == "__main__":
    main(__doc__, [simplified, exhaustive])

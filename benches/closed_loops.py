"""Measures false claims and power on the closed-loop logs of each kind: PSI_LOGS of each, or 40."""

import os

import numpy as np

from coloured import coloured_noise
from common import Psi, Report, main, row
from contexts import randomised_plant
from learners import climbing_agent, learning_agent
from plants import KINDS
from recurrent import recurrent_agent, several_axes


def is_wrong(report: Report) -> bool:
    claims = [[unit["name"]] for unit in report["units"] if unit["verdict"] == "used"] + report["one_of"]
    return any(all(name.startswith("unused_") for name in claim) for claim in claims)


def rates(psi: Psi) -> None:
    row(["Kind of log", "Logs with a false claim", "Called used", "Called unconfirmed"])
    logs, first = int(os.environ.get("PSI_LOGS", "40")), int(os.environ.get("PSI_SEED", "0"))
    for kind in [
        *KINDS,
        coloured_noise,
        randomised_plant,
        recurrent_agent,
        several_axes,
        learning_agent,
        climbing_agent,
    ]:
        tables = (kind(np.random.default_rng(seed)) for seed in range(first, first + logs))
        reports = [psi.identify(psi.write_table(table)) for table in tables]
        verdicts = [unit["verdict"] for report in reports for unit in report["units"] if unit["name"][:5] == "used_"]
        shares = [f"{verdicts.count(verdict) / len(verdicts):.2f}" for verdict in ("used", "unconfirmed")]
        row([kind.__doc__, f"{sum(map(is_wrong, reports))} of {logs}", *shares])


if __name__ == "__main__":
    main(__doc__, [rates])

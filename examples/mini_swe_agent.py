#!/usr/bin/env python3
"""Runs mini-swe-agent on a SWE-bench task, with its own settings for that benchmark.

mini_swe_agent.py PATH_OF_MINI MODEL

evalbox's sandbox takes the place of Docker, and its proxy that of the provider.
"""

import json
import os
import sys

mini, model = sys.argv[1:]
goal: str = json.load(sys.stdin)["goal"]
os.environ.update(
    MSWEA_CONFIGURED="true",
    # evalbox counts the cost, and the sandbox cannot fetch a list of prices.
    MSWEA_COST_TRACKING="ignore_errors",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
)
options = ["--config=swebench.yaml", "--environment-class=local", "--agent-class=default"]
os.execv(mini, [mini, *options, f"--model={model}", f"--task={goal}"])

"""From tokens to scores, residuals and gradients."""

import os

# By default torch's threads spin for milliseconds while they wait for each other. With one core busy
# elsewhere, that slows a pass several times over. OpenMP reads this when torch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")

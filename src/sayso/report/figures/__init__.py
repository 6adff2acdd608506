"""Every figure of the report: the functions that these modules mark with `@chart`."""

from sayso.report.figures import circuit, comparisons, effects
from sayso.report.figures.canvas import Chart

CHARTS = [item for module in (effects, circuit, comparisons) for item in vars(module).values() if type(item) is Chart]

"""The values at which a panel changes colour."""

from grafana import Steps

ANY_IS_BAD: Steps = [(None, "green"), (0.5, "red")]
NONE_IS_BAD: Steps = [(None, "red"), (0.5, "green")]
GAIN: Steps = [(None, "blue"), (1.01, "green")]
LIGHT: Steps = [(None, "orange"), (0.5, "yellow"), (0.8, "green")]
FLAT: Steps = [(None, "green"), (1800, "yellow"), (7200, "red")]
FILLING: Steps = [(None, "green"), (0.75, "yellow"), (0.9, "red")]
HELD: Steps = [(None, "green"), (600, "yellow"), (1800, "red")]

"""The error analysis, in the order of what a reader can do about it."""

from outsample.reporting.errors.conditions import conditions
from outsample.reporting.errors.direction import direction
from outsample.reporting.errors.groups import entities, times
from outsample.reporting.errors.rows import few_rows

SECTIONS = (conditions, entities, times, few_rows, direction)

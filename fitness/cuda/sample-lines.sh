#!/usr/bin/env bash
# Runs a command under Nsight Compute. It prints the counters, and then the samples of each source
# line, both as CSV. Nsight Compute prints only one of the two in a run.
#
#   sample-lines.sh NCU --csv [OPTION...] COMMAND...
set -u

report=$(mktemp -d)/report.ncu-rep
"$1" --page details --section SourceCounters --export "$report" "${@:2}"
# The rows of single instructions have no line number.
"$1" --csv --page source --print-source cuda,sass --import "$report" | grep -v '^"",'

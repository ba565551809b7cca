#!/usr/bin/env bash
# Works for the broker of the folder that it is submitted from, on whichever node that is, until
# the broker's job has left the queue. Arguments go to `cultivar worker`.
#
#SBATCH --job-name=cultivar-worker
#SBATCH --output=worker-%j.log
#SBATCH --open-mode=append
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --requeue
#SBATCH --signal=B:USR1@90
set -euo pipefail

# Slurm makes the log readable by all, and it tells of the kernels.
[[ ! -f /dev/stdout ]] || chmod go= /dev/stdout || true

poll=${CULTIVAR_POLL_SECONDS:-10}
worker='' joined='' ending=''

# A controller that does not answer is no reason to give up an allocation.
broker_is_queued() {
  local folders
  folders=$(squeue --me --noheader --name=cultivar-broker --format=%Z) || return 0
  grep -qxF "$(pwd -P)" <<<"$folders"
}

stop_worker() {
  [[ $worker ]] || return 0
  # Slurm has signalled it already, and a second signal would cut its draining short.
  [[ $ending == signalled ]] || kill "$worker" 2>/dev/null || true
  wait "$worker"
}

trap 'ending=signalled' TERM # Slurm itself requeues a job that it pre-empts.
trap 'ending=out-of-time' USR1
while [[ ! $ending ]]; do
  [[ ! $worker ]] || kill -0 "$worker" 2>/dev/null || break
  if ! address=$(cat address 2>/dev/null); then
    broker_is_queued || break
  elif [[ $address != "$joined" ]]; then
    stop_worker || true
    cultivar worker --broker "$address" --key key "$@" &
    worker=$! joined=$address
  fi
  sleep "$poll" &
  wait $! || true
done

stop_worker
[[ $ending != out-of-time ]] || scontrol requeue "$SLURM_JOB_ID"

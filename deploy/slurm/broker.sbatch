#!/usr/bin/env bash
# Keeps the searches of the folder that it is submitted from, which every node must share.
# Arguments go to `cultivar broker`.
#
#SBATCH --job-name=cultivar-broker
#SBATCH --output=broker-%j.log
#SBATCH --open-mode=append
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --requeue
#SBATCH --signal=B:USR1@90
set -euo pipefail

# Slurm makes the log readable by all, and it tells of the kernels.
[[ ! -f /dev/stdout ]] || chmod go= /dev/stdout || true

port=${CULTIVAR_PORT:-7470}
poll=${CULTIVAR_POLL_SECONDS:-10}
patience=${CULTIVAR_IDLE_SECONDS:-300}

# A node's name need not resolve, but the address by which Slurm reaches it does.
node=$(scontrol show node "$SLURMD_NODENAME" | grep -oP 'NodeAddr=\K\S+')
address=tcp://$(getent ahostsv4 "$node" | awk 'NR == 1 { print $1 }'):$port

exec 9>broker.lock
flock --nonblock 9 || { echo "another broker job is using $PWD; cancel it first" >&2 && exit 2; }
rm -f address
[[ -e key ]] || cultivar keygen key
cultivar broker --dir . --listen "$address" --key key "$@" &
broker=$!

ending=
trap 'ending=signalled' TERM # Slurm itself requeues a job that it pre-empts.
trap 'ending=out-of-time' USR1
busy_at=$SECONDS
while [[ ! $ending ]] && kill -0 "$broker" 2>/dev/null; do
  if searches=$(cultivar status --broker "$address" --key key --json); then
    [[ -e address ]] || { echo "$address" >address.new && mv address.new address; }
    [[ ! $searches =~ \"state\":\ *\"(running|waiting|paused)\" ]] || busy_at=$SECONDS
    ((SECONDS - busy_at < patience)) || ending=idle
  fi
  sleep "$poll" &
  wait $! || true
done

rm -f address
kill "$broker" 2>/dev/null || true
wait "$broker"
[[ $ending != out-of-time ]] || scontrol requeue "$SLURM_JOB_ID"

#!/usr/bin/env bash
# Does what an nvcc command would do, with its host and device passes side by side. nvcc runs them
# one after the other. Any plan but the usual one for a single source is left to nvcc itself.
#
#   overlap-nvcc.sh NVCC ARGUMENT...
set -uo pipefail

work=$(mktemp -d -p .) || exec "$@"
steps=()
while IFS= read -r line; do
  line=${line#'#$ '}
  if [[ $line =~ ^[A-Z_]+= ]]; then export "${line?}"; else steps+=("$line"); fi
done < <("$@" --dryrun --keep --keep-dir "$work" 2>&1)

# The plan opens with a preprocessor and a front end for the host, then the same for the device.
[[ ${steps[1]-} == cudafe++* && ${steps[3]-} == */cicc* && ${steps[*]:4} != *cudafe++* ]] || exec "$@"

# The two front ends must agree on a name for the module, so each makes one and they are compared.
alone=${steps[3]/--module_id_file_name /--gen_module_id_file --module_id_file_name }
{ sh -c "${steps[2]}" && sh -c "${alone/.module_id\"/.device_id\"}"; } >"$work/said" 2>&1 &
sh -c "${steps[0]}" && sh -c "${steps[1]}"
host=$?
wait $!
device=$?
((host == 0)) || exit "$host"
cat "$work/said"
((device == 0)) || exit "$device"

next=4
[[ $(cat "$work"/*.module_id) == "$(cat "$work"/*.device_id)" ]] || next=3
for step in "${steps[@]:next}"; do
  sh -c "$step" || exit
done

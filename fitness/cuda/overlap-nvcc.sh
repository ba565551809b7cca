#!/usr/bin/env bash
# Does what an nvcc command would do, with its host and device passes side by side. nvcc runs them
# one after the other. Any plan but the usual one for a single source is left to nvcc itself.
# The library does not depend on this folder's name, so equal machine code makes equal files.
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
[[ ${steps[1]} =~ --module_id_file_name\ \"([^\"]+)\" ]] || exec "$@"

# Both front ends read the module's name from that file. nvcc has the first make it from the path.
printf _00000000_9_kernel_cu_00000000 >"${BASH_REMATCH[1]}"
{ sh -c "${steps[2]}" && sh -c "${steps[3]}"; } >"$work/said" 2>&1 &
sh -c "${steps[0]}" && sh -c "${steps[1]/--gen_module_id_file /}"
host=$?
wait $!
device=$?
((host == 0)) || exit "$host"
cat "$work/said"
((device == 0)) || exit "$device"

# ptxas would put this folder before a relative path.
sed -i -E 's|^(\s*\.file\s+[0-9]+ ")[^"]*/|\1/|' "$work"/*.ptx || exit
for step in "${steps[@]:4}"; do
  sh -c "$step" || exit
done

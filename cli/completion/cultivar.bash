# shellcheck shell=bash
# Completes cultivar's commands, flags and settings in bash, and otherwise paths.

_cultivar() {
  local words=() word
  # COMP_WORDS is also split at = and :, which values hold.
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} != ' ' ]] || words+=('')
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    COMPREPLY+=("$word")
  done < <("$1" --complete "${words[@]:1}" 2>/dev/null)
  [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
}
complete -o default -F _cultivar cultivar

#compdef cultivar
# Completes cultivar's commands, flags and settings in zsh, and otherwise paths.

_cultivar() {
  local -a choices
  choices=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  choices=(${${choices%$'\t'}/$'\t'/:})
  if ((!$#choices)); then
    _files
  elif [[ $choices[1] == *= ]]; then
    compadd -S '' -a choices
  else
    _describe cultivar choices
  fi
}

# It is either autoloaded from fpath, or sourced.
if [[ $funcstack[1] == _cultivar ]]; then
  _cultivar "$@"
else
  compdef _cultivar cultivar
fi

# Completes cultivar's commands, flags and settings in fish, and otherwise paths.

function __cultivar_choices
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    $words[1] --complete $words[2..] "$typed" 2>/dev/null
end

complete --command cultivar --no-files --condition '__cultivar_choices | count >/dev/null' \
    --arguments '(__cultivar_choices)'

set -g fish_greeting
function _wave_prompt --on-event fish_prompt
    set -l code $status
    set -q _wave_prompted; and printf '\033]16162;D;{"exitcode":%d}\007' $code
    set -g _wave_prompted 1
    printf '\033]7;file://localhost%s\007\033]16162;A\007' (string escape --style=url $PWD)
end
function _wave_command --on-event fish_preexec
    printf '\033]16162;C\007'
end

PS1='$ '
_wave_prompt() {
    local code=$? folder=${PWD//\%/%25}
    [[ -n $_wave_prompted ]] && printf '\033]16162;D;{"exitcode":%d}\007' $code
    _wave_prompted=1
    printf '\033]7;file://localhost%s\007\033]16162;A\007' "${folder// /%20}"
}
_wave_command() { printf '\033]16162;C\007' }
precmd_functions+=(_wave_prompt)
preexec_functions+=(_wave_command)
[[ -f ~/.zshrc ]] && source ~/.zshrc

# Shell integration for waved: marks prompts, commands and their exit codes (OSC 133), and the
# folder (OSC 7). In ~/.bashrc:  eval "$(wavectl shell-init bash)"
if [[ $- == *i* && -z ${__waved_loaded-} ]]; then
  __waved_loaded=1
  __waved_ran=

  __waved_report_folder() {
    local folder=$PWD LC_ALL=C char index
    # traa.sh shows the path as it is sent, so it is encoded only where it must be.
    if [[ $folder == *[%[:cntrl:]]* ]]; then
      folder=
      for ((index = 0; index < ${#PWD}; index++)); do
        char=${PWD:index:1}
        [[ $char == [a-zA-Z0-9/._-] ]] || printf -v char '%%%02X' "$(($(printf %d "'$char") & 255))"
        folder+=$char
      done
    fi
    printf '\e]7;file://%s%s\a' "$HOSTNAME" "$folder"
  }

  # traa.sh's own snippet would repeat every mark, and hide the exit code if it runs first.
  __waved_silence_traash() {
    if declare -F __traash_osc >/dev/null; then
      __traash_precmd() { return; }
      __traash_preexec() { return; }
    fi
  }

  __waved_go_first() {
    [[ ${PROMPT_COMMAND-} == __waved_precmd* ]] ||
      PROMPT_COMMAND="__waved_precmd${PROMPT_COMMAND:+$'\n'$PROMPT_COMMAND}"
  }

  __waved_precmd() {
    local code=$?
    [[ -z $__waved_ran ]] || printf '\e]133;D;%s\a' "$code"
    __waved_ran=
    __waved_report_folder
    printf '\e]133;A\a'
    # PS0 is shown only for a line that holds a command. Expanding this one sets __waved_ran.
    local start='\e]133;C;waved=1\a${__waved_ran:$((__waved_ran=1,9))}'
    [[ ${PS0-} == *"$start"* ]] || PS0+=$start
    __waved_silence_traash
    # A hook that a later line of the rc file put before this one would hide the exit code.
    [[ -n ${__waved_prompted-} ]] || __waved_go_first
    __waved_prompted=1
    return "$code"
  }

  __waved_silence_traash
  __waved_go_first
fi

# Shell integration for waved: marks prompts, commands and their exit codes (OSC 133), and the
# folder (OSC 7). In ~/.zshrc:  eval "$(wavectl shell-init zsh)"
if [[ -o interactive && -z ${__waved_loaded-} ]]; then
  typeset -g __waved_loaded=1 __waved_ran=

  __waved_report_folder() {
    emulate -L zsh -o extended_glob -o no_multibyte
    local folder=$PWD MATCH MBEGIN MEND
    # traa.sh shows the path as it is sent, so it is encoded only where it must be.
    if [[ $folder == *[%[:cntrl:]]* ]]; then
      folder=${folder//(#m)[^a-zA-Z0-9\/._-]/%${(l:2::0:)$(([##16] #MATCH))}}
    fi
    printf '\e]7;file://%s%s\a' "$HOST" "$folder"
  }

  # traa.sh's own snippet would repeat every mark.
  __waved_silence_traash() {
    if (( ${+functions[__traash_osc]} )); then
      __traash_osc() { :; }
    fi
  }

  __waved_precmd() {
    local code=$?
    __waved_silence_traash
    [[ -z $__waved_ran ]] || printf '\e]133;D;%s\a' "$code"
    __waved_ran=
    __waved_report_folder
    printf '\e]133;A\a'
  }

  __waved_preexec() {
    __waved_ran=1
    printf '\e]133;C;waved=1\a'
  }

  # First and last, so that what other hooks print is not taken for the command's output.
  precmd_functions=(__waved_precmd "${precmd_functions[@]}")
  preexec_functions+=(__waved_preexec)
fi

# Shell integration for waved: marks prompts, commands and their exit codes (OSC 133), and the
# folder (OSC 7). In ~/.config/fish/config.fish:  wavectl shell-init fish | source
if status is-interactive
    function __waved_prompt --on-event fish_prompt
        # traa.sh's own snippet would repeat every mark.
        if functions -q __traash_osc
            functions -e __traash_osc __traash_prompt __traash_preexec __traash_postexec
        end
        set -l folder $PWD
        # traa.sh shows the path as it is sent, so it is encoded only where it must be.
        if string match -qr '[%[:cntrl:]]' -- $folder
            set folder (string escape --style=url -- $folder)
        end
        printf '\e]7;file://%s%s\a\e]133;A\a' "$hostname" "$folder"
    end

    function __waved_preexec --on-event fish_preexec
        printf '\e]133;C;waved=1\a'
    end

    function __waved_postexec --on-event fish_postexec
        printf '\e]133;D;%s\a' $status
    end
end

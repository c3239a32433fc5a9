# Bash completion for pawl and pawl-gateway. Each knows its own commands and options.

_pawl() {
    local line=${COMP_LINE:0:COMP_POINT} words offers offer
    # COMP_WORDS is split at ":" and "=", which paths may hold. Backslashes are meant to be read.
    # shellcheck disable=SC2162
    read -a words <<<"$line"
    [[ $line != *[^\\][[:space:]] ]] || words+=("")
    words=("${words[@]/#\~\//$HOME/}")
    COMPREPLY=()
    offers=$("${words[0]}" complete -- "${words[@]:1}" 2>/dev/null)
    if [ $? -eq 3 ]; then
        compopt -o default 2>/dev/null
        return
    fi
    # Bash replaces only what follows the last of those two.
    local typed=${words[-1]}
    local kept=${typed%"${typed##*[:=]}"}
    while IFS= read -r offer; do
        [ -n "$offer" ] || continue
        [[ $offer != */ ]] || compopt -o nospace 2>/dev/null
        printf -v offer %q "${offer#"$kept"}"
        COMPREPLY+=("$offer")
    done <<<"$offers"
}

complete -F _pawl pawl pawl-gateway

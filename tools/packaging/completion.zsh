#compdef pawl pawl-gateway
# Zsh completion for pawl and pawl-gateway. Each knows its own commands and options.

local output
local -a typed offers
typed=("${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
typed=("${(@)typed/#\~\//$HOME/}")
output=$("$typed[1]" complete -- "${(@)typed[2,-1]}" 2>/dev/null)
if (( $? == 3 )); then
    _files
    return
fi
offers=(${(f)output})
compadd -S '' -- ${(M)offers:#*/}
compadd -- ${offers:#*/}
